/*
 * Usage: healing SCENARIO
 *
 * Gets in the way of the guard as that takes the breakpoints out. The first step is traced. The
 * second is after a kill, and begins the healing.
 */
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>

#include "tests/targets/target.h"

enum { INT3 = 0xcc, PAGE = 4096 };

static void allocate_at_each_step(void)
{
    while (wait_for_test())
        free(keep(malloc(64)));
}

/* Blocks SIGTRAP for real as soon as the system call at `site` has lost its breakpoint. */
static void block_once_healed(const volatile uint8_t *site)
{
    sigset_t all;
    sigfillset(&all);
    while (*site == INT3) {
    }
    CHECK(pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
}

static void *block_and_allocate(void *site)
{
    block_once_healed(site);
    free(keep(malloc(64)));
    return NULL;
}

static void *block_and_spawn(void *site)
{
    pid_t child;
    block_once_healed(site);
    CHECK(posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0);
    check_child_succeeds(child);
    return NULL;
}

static void race(void *(*racer)(void *))
{
    wait_for_test();
    void *site = memmem((void *)pthread_sigmask, 256, "\xcc\x05", 2);
    pthread_t thread;
    CHECK(site && pthread_create(&thread, NULL, racer, site) == 0);
    allocate_at_each_step();
    CHECK(pthread_join(thread, NULL) == 0);
}

static void allocates(void)
{
    race(block_and_allocate);
}

static void spawns(void)
{
    race(block_and_spawn);
}

/* As a hooking library does, it makes a page of libc writable once, and counts on that later. */
static void patches_libc(void)
{
    volatile uint8_t *code = (volatile uint8_t *)getppid;
    wait_for_test();
    CHECK(mprotect((void *)((uintptr_t)code / PAGE * PAGE), PAGE,
                   PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    allocate_at_each_step();
    *code = *code;
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"allocates", allocates},
        {"spawns", spawns},
        {"patches_libc", patches_libc},
    };
    CHECK(argc == 2);
    return RUN_SCENARIO(scenarios, argv[1]);
}
