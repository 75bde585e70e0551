/* Usage: signals SCENARIO. Checks that its signals and its signal state are its own. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>

#include "tests/targets/target.h"

static atomic_int traps, handled;
static atomic_bool ending;

static FRAME void allocate(void)
{
    for (int i = 0; i < 20; i++)
        free(keep(malloc(64)));
}

static void on_trap(int number)
{
    traps += number == SIGTRAP;
}

static void check_trap_action(void (*handler)(int))
{
    struct sigaction action;
    CHECK(sigaction(SIGTRAP, NULL, &action) == 0 && action.sa_handler == handler);
}

static void check_blocked(int number, bool blocked)
{
    sigset_t mask;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, number) == blocked);
}

static void trap_twice(void)
{
    traps = 0;
    __asm__ volatile("int3");
    CHECK(traps == 1);
    raise(SIGTRAP);
    CHECK(traps == 2);
}

static void own_traps(void)
{
    signal(SIGTRAP, on_trap);
    do {
        allocate();
        trap_twice();
        check_trap_action(on_trap);
        check_blocked(SIGTRAP, false);
    } while (wait_for_test());
}

static void ignored_trap(void)
{
    signal(SIGTRAP, SIG_IGN);
    do {
        allocate();
        check_trap_action(SIG_IGN);
        raise(SIGTRAP);
    } while (wait_for_test());
}

static void block_all(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
}

static pthread_barrier_t turn;

static void *allocate_with_all_blocked(void *unused)
{
    block_all();
    for (;;) {
        pthread_barrier_wait(&turn);
        allocate();
        check_blocked(SIGTRAP, true);
        pthread_barrier_wait(&turn);
    }
    return unused;
}

static void all_blocked(void)
{
    pthread_t thread;
    signal(SIGTRAP, on_trap);
    pthread_barrier_init(&turn, NULL, 2);
    CHECK(pthread_create(&thread, NULL, allocate_with_all_blocked, NULL) == 0);
    do {
        pthread_barrier_wait(&turn);
        pthread_barrier_wait(&turn);
        check_trap_action(on_trap);
        trap_twice();
    } while (wait_for_test());
}

/* The handler and the mask are set anew at each step, so what the attach saw is out of date. */
static void blocked_later(void)
{
    while (wait_for_test()) {
        sigset_t before;
        signal(SIGTRAP, on_trap);
        pthread_sigmask(SIG_BLOCK, NULL, &before);
        block_all();
        allocate();
        check_blocked(SIGTRAP, true);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        allocate();
        check_blocked(SIGTRAP, false);
        check_trap_action(on_trap);
        trap_twice();
    }
}

static void pending_trap(void)
{
    sigset_t pending;
    signal(SIGTRAP, on_trap);
    block_all();
    raise(SIGTRAP);
    do {
        allocate();
        CHECK(sigpending(&pending) == 0 && sigismember(&pending, SIGTRAP) && traps == 0);
    } while (wait_for_test());
    pthread_sigmask(SIG_UNBLOCK, &pending, NULL);
    CHECK(traps == 1);
}

static void on_queued(int number, siginfo_t *info, void *context)
{
    (void)context;
    CHECK(number == SIGRTMIN && info->si_code == SI_QUEUE && info->si_pid == getpid());
    CHECK(info->si_value.sival_int == handled);
    handled++;
}

static FRAME void *storm_block(void)
{
    return keep(malloc(48));
}

static void *allocate_until_ending(void *unused)
{
    long count = 0;
    for (; !ending; count++)
        free(storm_block());
    say("%ld|%ld|0|0", count, count * 48);
    return unused;
}

static void on_timer(int number)
{
    (void)number;
}

/* Each queued signal must arrive once, in order and with its data, among a timer's signals. */
static void storm(void)
{
    pthread_t thread;
    int sent = 0;
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = on_queued, .sa_flags = SA_SIGINFO},
              NULL);
    signal(SIGALRM, on_timer);
    wait_for_test();
    CHECK(pthread_create(&thread, NULL, allocate_until_ending, NULL) == 0);
    block_all();
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    do
        for (int burst = 0; burst < 50; burst++) {
            for (int i = 0; i < 10; i++)
                CHECK(pthread_sigqueue(thread, SIGRTMIN, (union sigval){.sival_int = sent++}) == 0);
            while (handled < sent)
                usleep(100);
        }
    while (wait_for_test());
    ending = true;
    pthread_join(thread, NULL);
    CHECK(handled == sent);
}

static bool is_traced(void)
{
    char status[4096] = "";
    int file = open("/proc/self/status", O_RDONLY);
    CHECK(read(file, status, sizeof status - 1) > 0 && close(file) == 0);
    return !strstr(status, "TracerPid:\t0\n");
}

/* Begins a slow vfork once it is seized, with every signal blocked as in posix_spawn. */
static void vforks_when_seized(void)
{
    sigset_t all, before;
    sigfillset(&all);
    signal(SIGTRAP, on_trap);
    wait_for_test();
    while (!is_traced())
        usleep(1000);
    CHECK(sigprocmask(SIG_BLOCK, &all, &before) == 0);
    pid_t child = vfork();
    if (child == 0) {
        usleep(300000);
        _exit(0);
    }
    CHECK(sigprocmask(SIG_SETMASK, &before, NULL) == 0);
    check_child_succeeds(child);
    while (wait_for_test())
        allocate();
    check_trap_action(on_trap);
    CHECK(traps == 0);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"own_traps", own_traps},
        {"ignored_trap", ignored_trap},
        {"vforks_when_seized", vforks_when_seized},
        {"all_blocked", all_blocked},
        {"blocked_later", blocked_later},
        {"pending_trap", pending_trap},
        {"storm", storm},
    };
    CHECK(argc == 2);
    return RUN_SCENARIO(scenarios, argv[1]);
}
