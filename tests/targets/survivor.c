/*
 * Usage: survivor SCENARIO [undumpable]
 *
 * Does, without a pause, something that is hard to survive with breakpoints and no tracer. A step
 * ends once it has done that many more times.
 */
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#include "tests/targets/target.h"

static atomic_long rounds, traps;
static void (*work)(void);

static FRAME void allocate(void)
{
    free(keep(malloc(64)));
}

static void set_mask(int how, bool all)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTRAP);
    if (all)
        sigfillset(&set);
    CHECK(pthread_sigmask(how, &set, NULL) == 0);
}

/* A mask that is restored wrongly shows in the signals other than SIGTRAP. */
static void blocks(void)
{
    sigset_t all, before, after;
    sigfillset(&all);
    CHECK(pthread_sigmask(SIG_BLOCK, &all, &before) == 0 && !sigismember(&before, SIGUSR1));
    allocate();
    CHECK(pthread_sigmask(SIG_SETMASK, &before, &after) == 0 && sigismember(&after, SIGUSR1));
    set_mask(SIG_BLOCK, false);
    allocate();
    set_mask(SIG_UNBLOCK, false);
}

/* libc blocks every signal in line for these, and calls hooked functions meanwhile. */
static void spawns(void)
{
    pid_t child;
    CHECK(posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0);
    check_child_succeeds(child);
}

static void *finish(void *done)
{
    allocate();
    ++*(atomic_int *)done;
    return NULL;
}

static void detaches_threads(void)
{
    atomic_int done = 0;
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, finish, &done) == 0 && pthread_detach(thread) == 0);
    while (!done)
        usleep(100);
}

static void on_signal(int number)
{
    traps += number == SIGTRAP;
    if (number != SIGTRAP)
        allocate();
}

static void allocates_in_handler(void)
{
    struct sigaction action = {.sa_handler = on_signal};
    sigfillset(&action.sa_mask);
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    for (int i = 0; i < 10; i++)
        raise(SIGUSR1);
}

static void trap_twice(void)
{
    traps = 0;
    __asm__ volatile("int3");
    raise(SIGTRAP);
    CHECK(traps == 2);
}

static void *work_for_ever(void *unused)
{
    if (work == allocate)
        set_mask(SIG_SETMASK, true);
    for (;; rounds++) {
        work();
        sched_yield();
    }
    return unused;
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"blocked", allocate},
        {"blocks", blocks},
        {"spawns", spawns},
        {"detaches_threads", detaches_threads},
        {"in_handler", allocates_in_handler},
    };
    CHECK(argc >= 2);
    for (size_t i = 0; i < COUNT_OF(scenarios); i++)
        work = strcmp(scenarios[i].name, argv[1]) ? work : scenarios[i].run;
    signal(SIGTRAP, on_signal);
    pthread_t thread;
    CHECK(work && pthread_create(&thread, NULL, work_for_ever, NULL) == 0);
    while (rounds < 3)
        usleep(1000);
    while (wait_for_test()) {
        prctl(PR_SET_DUMPABLE, argc == 2);
        for (long goal = rounds + 10; rounds < goal;)
            usleep(1000);
        trap_twice();
    }
    return 0;
}
