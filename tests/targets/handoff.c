/*
 * Usage: handoff ROUNDS. Eight threads realloc and free each other's blocks, so that an address is
 * reused by one thread as soon as another lets go of it. Prints count|bytes|live_count|live_bytes.
 */
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>

#include "tests/targets/target.h"

enum { THREADS = 8, SLOTS = 16 };

static size_t *_Atomic slots[SLOTS];
static atomic_size_t count, bytes;
static pthread_barrier_t start;
static long rounds;

static FRAME size_t *handed_block(size_t *old, size_t size)
{
    size_t old_size = old ? *old : 0;
    size_t *block = keep(old ? realloc(old, size) : malloc(size));
    CHECK(!old_size || *block == old_size);
    *block = size;
    count++;
    bytes += size;
    return block;
}

static void *work(void *seed)
{
    uint64_t random = (uintptr_t)seed;
    char name[16];
    snprintf(name, sizeof name, "worker-%d", (int)random);
    pthread_setname_np(pthread_self(), name);
    pthread_barrier_wait(&start);
    for (long i = 0; i < rounds; i++) {
        size_t *taken = atomic_exchange(&slots[next_random(&random) % SLOTS], NULL);
        size_t *block = handed_block(taken, 1100 + next_random(&random) % 4 * 400);
        free(atomic_exchange(&slots[next_random(&random) % SLOTS], block));
        if (i % 64 == 0)
            sched_yield();
    }
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    rounds = atol(argv[1]);
    /* One arena, and sizes above those of the per-thread cache, make threads share addresses. */
    mallopt(M_ARENA_MAX, 1);

    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS + 1);
    for (uintptr_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
    wait_for_test();
    pthread_barrier_wait(&start);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    size_t live_count = 0, live_bytes = 0;
    for (int i = 0; i < SLOTS; i++) {
        live_count += slots[i] != NULL;
        live_bytes += slots[i] ? *slots[i] : 0;
    }
    say("%zu|%zu|%zu|%zu", count, bytes, live_count, live_bytes);
    return 0;
}
