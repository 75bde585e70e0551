/* Usage: lifecycle SCENARIO [COMMAND...]. Makes children, replaces itself, or ends unusually. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>

#include "tests/targets/target.h"

static char **command;

static FRAME void parent_block(void)
{
    for (int i = 0; i < 10; i++)
        keep(malloc(500));
}

static FRAME int child_block(void *unused)
{
    for (int i = 0; i < 10; i++)
        keep(malloc(600));
    return unused != NULL;
}

/*
 * The parent allocates after its child has gone, which fails if the child's cleaning was its own.
 */
static void with_children(pid_t (*make_child)(void))
{
    while (wait_for_test()) {
        check_child_succeeds(make_child());
        parent_block();
    }
}

static pid_t fork_child(void)
{
    void *inherited = keep(malloc(700));
    pid_t child = fork();
    free(inherited);
    if (child == 0)
        _exit(child_block(NULL));
    return child;
}

/* libc knows nothing of this child, so nothing that hooks libc's fork does either. */
static pid_t raw_fork_child(void)
{
    pid_t child = syscall(SYS_fork);
    if (child == 0)
        _exit(child_block(NULL));
    return child;
}

static pid_t vfork_child(void)
{
    pid_t child = vfork();
    if (child == 0) {
        execv(command[0], command);
        _exit(1);
    }
    return child;
}

static pid_t spawn_child(void)
{
    pid_t child;
    CHECK(posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0);
    return child;
}

/* It shares the parent's memory, yet the kernel reports it as a fork. */
static pid_t sharing_child(void)
{
    static char stack[256 * 1024];
    return clone(child_block, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
}

static void forks(void)
{
    with_children(fork_child);
}

static void raw_forks(void)
{
    with_children(raw_fork_child);
}

static void vforks(void)
{
    with_children(vfork_child);
}

static void spawns(void)
{
    with_children(spawn_child);
}

static void shares_memory(void)
{
    with_children(sharing_child);
}

/* The parent cannot be stopped until this child has had its step. */
static void slow_vfork(void)
{
    pid_t child = vfork();
    if (child == 0) {
        wait_for_test();
        _exit(0);
    }
    check_child_succeeds(child);
    while (wait_for_test())
        parent_block();
}

static void *vfork_slowly_for_ever(void *unused)
{
    for (;;) {
        pid_t child = vfork();
        if (child == 0) {
            usleep(1500000);
            _exit(0);
        }
        check_child_succeeds(child);
    }
    return unused;
}

/* At every moment, one of its threads has more than half a second of vfork left. */
static void overlapping_vforks(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, vfork_slowly_for_ever, NULL) == 0);
    usleep(750000);
    CHECK(pthread_create(&thread, NULL, vfork_slowly_for_ever, NULL) == 0);
    while (wait_for_test())
        parent_block();
}

/* A child that is there before the attach, and takes the test's orders. */
static void has_a_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        while (wait_for_test())
            child_block(NULL);
        _exit(0);
    }
    check_child_succeeds(child);
}

/* A child that is made at the first step, and takes the orders from then on. */
static void gets_a_child(void)
{
    wait_for_test();
    has_a_child();
}

static void *exec_command(void *unused)
{
    parent_block();
    CHECK(execv("/nonexistent", command) == -1);
    parent_block();
    CHECK(execv(command[0], command) == 0);
    return unused;
}

static void execs(void)
{
    wait_for_test();
    exec_command(NULL);
}

static void execs_from_thread(void)
{
    pthread_t thread;
    wait_for_test();
    CHECK(pthread_create(&thread, NULL, exec_command, NULL) == 0);
    for (;;)
        free(keep(malloc(10)));
}

static void *outlive_leader(void *leader)
{
    CHECK(pthread_join((pthread_t)leader, NULL) == 0);
    while (wait_for_test())
        parent_block();
    exit(0);
}

static void leader_exits(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, outlive_leader, (void *)pthread_self()) == 0);
    pthread_exit(NULL);
}

static void leader_exits_later(void)
{
    wait_for_test();
    leader_exits();
}

static void crashes(void)
{
    wait_for_test();
    parent_block();
    *(volatile char *)keep((void *)8) = 0;
}

static void crashes_in_free(void)
{
    wait_for_test();
    parent_block();
    void *block = keep(malloc(32)), *again = keep(block);
    free(block);
    free(again);
}

static void has_a_zombie(void)
{
    siginfo_t info;
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    CHECK(waitid(P_PID, child, &info, WEXITED | WNOWAIT) == 0);
    say("%d", child);
    wait_for_test();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"forks", forks},
        {"raw_forks", raw_forks},
        {"vforks", vforks},
        {"spawns", spawns},
        {"shares_memory", shares_memory},
        {"slow_vfork", slow_vfork},
        {"overlapping_vforks", overlapping_vforks},
        {"has_a_child", has_a_child},
        {"gets_a_child", gets_a_child},
        {"execs", execs},
        {"execs_from_thread", execs_from_thread},
        {"leader_exits", leader_exits},
        {"leader_exits_later", leader_exits_later},
        {"crashes", crashes},
        {"crashes_in_free", crashes_in_free},
        {"has_a_zombie", has_a_zombie},
    };
    CHECK(argc > 1);
    command = argv + 2;
    return RUN_SCENARIO(scenarios, argv[1]);
}
