/*
 * Usage: hideouts SCENARIO. Each keeps the only pointers to 100 blocks in an unusual place, and
 * loses nothing.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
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

static void hold_in_file(int fd, int advice)
{
    CHECK(ftruncate(fd, BLOCKS * sizeof(void *)) == 0);
    void *pointers = mmap(NULL, BLOCKS * sizeof(void *), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(pointers != MAP_FAILED && madvise(pointers, BLOCKS * sizeof(void *), advice) == 0);
    fill(pointers);
    wait_until_the_end();
}

static void in_shared_file(void)
{
    hold_in_file(open("pointers", O_RDWR | O_CREAT | O_TRUNC, 0600), MADV_NORMAL);
}

static void in_undumped_memory(void)
{
    hold_in_file(memfd_create("pointers", 0), MADV_DONTDUMP);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"coroutine", below_coroutine},   {"thread", below_coroutine_of_thread},
        {"handler", below_handler},       {"file", in_shared_file},
        {"undumped", in_undumped_memory},
    };
    return RUN_SCENARIO(scenarios, argc > 1 ? argv[1] : NULL);
}
