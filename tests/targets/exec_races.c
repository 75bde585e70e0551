/* Usage: exec_races SCENARIO [COMMAND...]. Calls exec at the moments that suit a tracer least. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include "tests/targets/target.h"

static char **own_arguments, **command;

static void start_threads(int count, void *(*run)(void *))
{
    pthread_t thread;
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&thread, NULL, run, NULL) == 0);
}

static void *stay_idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void *exec_once_traced(void *unused)
{
    char status[512] = "";
    int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    do
        CHECK(pread(file, status, sizeof status - 1, 0) > 0);
    while (strstr(status, "TracerPid:\t0\n"));
    CHECK(execv(command[0], command) == 0);
    return unused;
}

/* Threads are seized in the order of their birth, so these two call exec when only some are. */
static void first_thread(void)
{
    start_threads(30, stay_idle);
    say("waiting");
    exec_once_traced(NULL);
}

static void last_thread(void)
{
    start_threads(30, stay_idle);
    start_threads(1, exec_once_traced);
    say("waiting");
    stay_idle(NULL);
}

static void on_signal(int signal)
{
    (void)signal;
}

static void *exec_self_soon(void *unused)
{
    usleep(10000);
    CHECK(execv(own_arguments[0], own_arguments) == 0);
    return unused;
}

/* A second thread calls exec, 20 times over, while the first makes calls that have breakpoints. */
static void busy_leader(void)
{
    const char *counted = getenv("EXECS");
    long execs = counted ? strtol(counted, NULL, 10) : 0;
    if (execs == 0)
        wait_for_test();
    if (execs == 20)
        CHECK(execv(command[0], command) == 0);
    char next[24];
    snprintf(next, sizeof next, "%ld", execs + 1);
    setenv("EXECS", next, true);
    struct sigaction action = {.sa_handler = on_signal};
    sigfillset(&action.sa_mask);
    start_threads(1, exec_self_soon);
    for (;;) {
        if (execs % 2)
            CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
        else
            free(keep(malloc(10)));
    }
}

static int exec_after(void *microseconds)
{
    usleep((useconds_t)(uintptr_t)microseconds);
    return execv(command[0], command);
}

static void *start_sharers_for_ever(void *unused)
{
    enum { CHILDREN = 4 };
    static char stacks[CHILDREN][64 * 1024];
    for (;;) {
        pid_t children[CHILDREN];
        for (uintptr_t i = 0; i < CHILDREN; i++)
            children[i] = clone(exec_after, stacks[i] + sizeof stacks[i], CLONE_VM | SIGCHLD,
                                (void *)(500 + 300 * i));
        for (int i = 0; i < CHILDREN; i++)
            check_child_succeeds(children[i]);
    }
    return unused;
}

/* Its children share its memory until their exec, and it does not wait for that as vfork would. */
static void sharers(void)
{
    start_threads(1, start_sharers_for_ever);
    while (wait_for_test())
        ;
}

/* COMMAND is a script, and the exec of it waits at a lease on its interpreter until the end. */
static void slow_child(void)
{
    sigset_t lease_wanted;
    sigemptyset(&lease_wanted);
    sigaddset(&lease_wanted, SIGIO);
    sigprocmask(SIG_BLOCK, &lease_wanted, NULL);
    int interpreter = open("interpreter", O_RDONLY | O_CLOEXEC);
    if (fcntl(interpreter, F_SETLEASE, F_WRLCK) != 0) {
        say("no leases");
        wait_for_test();
        return;
    }
    pid_t child = fork();
    if (child == 0)
        _exit(execv(command[0], command));
    CHECK(sigwaitinfo(&lease_wanted, NULL) == SIGIO);
    while (wait_for_test())
        ;
    CHECK(fcntl(interpreter, F_SETLEASE, F_UNLCK) == 0);
    check_child_succeeds(child);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"first_thread", first_thread}, {"last_thread", last_thread}, {"busy_leader", busy_leader},
        {"sharers", sharers},           {"slow_child", slow_child},
    };
    CHECK(argc > 2);
    own_arguments = argv;
    command = argv + 2;
    return RUN_SCENARIO(scenarios, argv[1]);
}
