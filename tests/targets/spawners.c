/* Usage: spawners SCENARIO. Programs that make children from busy threads. */
#include <pthread.h>
#include <signal.h>
#include <spawn.h>

#include "tests/targets/busy.h"

enum { SPAWNING_THREADS = 16, CHILDREN = 10, CHILD_BLOCKS = 1000 };

/* At a site of its own, since the tests count the blocks of allocate(). */
static void *churn_until_done(void *unused)
{
    while (!done)
        free(keep(malloc(32)));
    return unused;
}

static void *spawn_until_done(void *unused)
{
    for (pid_t child; !done; check_child_succeeds(child))
        CHECK(posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0);
    return unused;
}

static void *fork_until_done(void *unused)
{
    for (pid_t child; !done; check_child_succeeds(child)) {
        if ((child = fork()) == 0) {
            allocate();
            _exit(0);
        }
    }
    return unused;
}

static void keeps_spawning(void)
{
    step_beside_threads(1 + SPAWNING_THREADS, churn_until_done, spawn_until_done);
}

static void keeps_forking(void)
{
    step_beside_threads(1 + SPAWNING_THREADS, churn_until_done, fork_until_done);
}

static FRAME void work_in_child(void)
{
    for (int i = 0; i < CHILD_BLOCKS; i++)
        free(keep(malloc(10)));
}

static void *allocate_then_fork(void *unused)
{
    churn_until_done(NULL);
    for (int i = 0; i < CHILDREN; i++) {
        pid_t child = fork();
        if (child == 0) {
            work_in_child();
            _exit(0);
        }
        check_child_succeeds(child);
    }
    return unused;
}

static void forks_from_a_signalled_thread(void)
{
    signal(SIGUSR1, do_nothing);
    while (wait_for_test()) {
        pthread_t thread;
        done = false;
        CHECK(pthread_create(&thread, NULL, allocate_then_fork, NULL) == 0);
        for (int i = 0; i < 200; i++) {
            usleep(200);
            pthread_kill(thread, SIGUSR1);
        }
        done = true;
        pthread_join(thread, NULL);
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"spawns", keeps_spawning},
        {"forks", keeps_forking},
        {"signalled", forks_from_a_signalled_thread},
    };
    CHECK(argc == 2);
    return RUN_SCENARIO(scenarios, argv[1]);
}
