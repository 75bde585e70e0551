/*
 * Usage: hideouts SCENARIO. Each keeps the only pointers to 100 blocks in an unusual place, and
 * loses nothing.
 */
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>

#include "tests/targets/target.h"

enum { BLOCKS = 100, SIZE = 1000, STACK_SIZE = 1 << 16 };

static ucontext_t suspended, coroutine;

FRAME static void fill(void *volatile *pointers)
{
    for (int i = 0; i < BLOCKS; i++)
        pointers[i] = keep(calloc(1, SIZE));
}

static void wait_until_the_end(void)
{
    while (wait_for_test())
        continue;
}

FRAME static void hold_during(void (*leave)(void))
{
    void *volatile pointers[BLOCKS];
    fill(pointers);
    leave();
}

static void enter_coroutine(void)
{
    CHECK(swapcontext(&suspended, &coroutine) == 0);
}

FRAME static void below_coroutine(void)
{
    char stack[STACK_SIZE];
    CHECK(getcontext(&coroutine) == 0);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &suspended;
    makecontext(&coroutine, wait_until_the_end, 0);
    hold_during(enter_coroutine);
}

static void *start_thread(void *unused)
{
    below_coroutine();
    return unused;
}

static void below_coroutine_of_thread(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, start_thread, NULL) == 0 &&
          pthread_join(thread, NULL) == 0);
}

static void handle(int number)
{
    (void)number;
    wait_until_the_end();
}

static void enter_handler(void)
{
    CHECK(raise(SIGUSR1) == 0);
}

FRAME static void below_handler(void)
{
    char stack[STACK_SIZE];
    struct sigaction action = {.sa_handler = handle, .sa_flags = SA_ONSTACK};
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    hold_during(enter_handler);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"coroutine", below_coroutine},
        {"thread", below_coroutine_of_thread},
        {"handler", below_handler},
    };
    return RUN_SCENARIO(scenarios, argc > 1 ? argv[1] : NULL);
}
