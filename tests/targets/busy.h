/* What the programs with busy threads have in common. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "tests/targets/target.h"

static atomic_bool done;

static FRAME void allocate(void)
{
    free(keep(malloc(64)));
}

static inline void *allocate_until_done(void *unused)
{
    while (!done)
        allocate();
    return unused;
}

static inline void do_nothing(int number)
{
    (void)number;
}

/* Allocates at each step of the test. Then sets `done`, and joins the threads in order. */
static inline void step_and_join(const pthread_t *threads, size_t count)
{
    while (wait_for_test())
        allocate();
    done = true;
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* Allocates at each step of the test, beside `count` threads that run until `done`. */
static inline void step_beside_threads(size_t count, void *(*first)(void *), void *(*rest)(void *))
{
    pthread_t threads[count];
    for (size_t i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, i ? rest : first, NULL) == 0);
    step_and_join(threads, count);
}
