/* Usage: oddities SCENARIO. Things that few programs do, and that a tracer can get wrong. */
#include <dlfcn.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "tests/targets/busy.h"

static void *send_ignored_signals(void *victim)
{
    while (!done) {
        pthread_kill(*(pthread_t *)victim, SIGWINCH);
        usleep(5000);
    }
    return NULL;
}

static void times_out_among_ignored_signals(void)
{
    pthread_t self = pthread_self(), sender;
    int poller = epoll_create1(0);
    while (wait_for_test()) {
        done = false;
        CHECK(pthread_create(&sender, NULL, send_ignored_signals, &self) == 0);
        CHECK(epoll_wait(poller, &(struct epoll_event){0}, 1, 200) == 0);
        struct timespec span = {.tv_nsec = 50000000};
        CHECK(poll(NULL, 0, 50) == 0 && nanosleep(&span, NULL) == 0);
        CHECK(syscall(SYS_futex, &(int){0}, FUTEX_WAIT, 0, &span) == -1 && errno == ETIMEDOUT);
        done = true;
        pthread_join(sender, NULL);
        allocate();
    }
}

static void forks_undumpable(void)
{
    while (wait_for_test()) {
        prctl(PR_SET_DUMPABLE, 0);
        pid_t child = fork();
        allocate();
        if (child == 0)
            _exit(prctl(PR_GET_DUMPABLE));
        check_child_succeeds(child);
        prctl(PR_SET_DUMPABLE, 1);
    }
}

static void *fork_for_ever(void *unused)
{
    for (;;) {
        if (fork() == 0) {
            allocate();
            _exit(0);
        }
    }
    return unused;
}

/* Each child is killed while it forks, and the orphans come to us. */
static void is_killed_as_it_forks(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    while (wait_for_test()) {
        for (useconds_t round = 0; round < 20; round++) {
            pthread_t thread;
            if (fork() == 0) {
                pthread_create(&thread, NULL, fork_for_ever, NULL);
                usleep(2000 + 170 * round);
                _exit(0);
            }
        }
        for (int status; wait(&status) > 0;)
            CHECK(status == 0);
        allocate();
    }
}

/* As programs do that put their code in huge pages. */
static void moves_its_code(void)
{
    extern char _init[], etext[];
    char *start = (char *)((uintptr_t)_init & ~(uintptr_t)4095);
    size_t size = (size_t)(etext - start);
    while (wait_for_test()) {
        allocate();
        char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memcpy(copy, start, size);
        CHECK(mprotect(copy, size, PROT_READ | PROT_EXEC) == 0);
        CHECK(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start);
        CHECK(dlopen("libanl.so.1", RTLD_NOW));
        allocate();
    }
}

static void loads_a_library(void)
{
    while (wait_for_test()) {
        allocate();
        CHECK(dlclose(keep(dlopen("libanl.so.1", RTLD_NOW))) == 0);
        allocate();
    }
}

static void *sleep_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void has_a_crowd_of_threads(void)
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    for (int i = 0; i < 8000; i++)
        CHECK(pthread_create(&thread, &small, sleep_for_ever, NULL) == 0);
    while (wait_for_test())
        allocate();
}

static void wait_in_handler(int number)
{
    (void)number;
    done = !wait_for_test();
}

static void lives_in_its_trap_handler(void)
{
    signal(SIGTRAP, wait_in_handler);
    while (!done) {
        __asm__ volatile("int3");
        allocate();
    }
}

static FRAME void linger_deep_down(int number)
{
    volatile char room[300000];
    room[0] = (char)number;
    usleep(30000 + room[0]);
}

static void *allocate_until_done(void *unused)
{
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    while (!done)
        allocate();
    return unused;
}

/* Its thread is nearly always in a handler that has interrupted an allocation. */
static void has_a_deep_handler(void)
{
    pthread_t thread;
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    signal(SIGALRM, linger_deep_down);
    CHECK(pthread_create(&thread, NULL, allocate_until_done, NULL) == 0);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 33000}, {0, 1}}, NULL);
    while (wait_for_test())
        allocate();
    done = true;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    pthread_join(thread, NULL);
}

enum { TRAP_FLAG = 0x100, JUMP_SIZE = 5, DEEP = 3 << 20 };

static FRAME void wait_deep_down(int number)
{
    volatile char room[DEEP];
    room[0] = (char)number;
    while (room[0] && wait_for_test())
        allocate();
}

static void wait_on_signal_stack(int number)
{
    (void)number;
    while (wait_for_test())
        allocate();
}

static void stop_in_prologue(int number, siginfo_t *info, void *context)
{
    greg_t *saved = ((ucontext_t *)context)->uc_mcontext.gregs;
    (void)number, (void)info;
    if ((uintptr_t)saved[REG_RIP] - (uintptr_t)malloc - 1 >= JUMP_SIZE - 1)
        return;
    saved[REG_EFL] &= ~TRAP_FLAG;
    done = true;
    raise(SIGUSR1);
}

/* Waits in a handler that has interrupted malloc after its first instruction. */
static void wait_in_prologue(void (*handler)(int), int flags)
{
    static char stack[1 << 16];
    allocate();
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    sigaction(SIGTRAP,
              &(struct sigaction){.sa_sigaction = stop_in_prologue, .sa_flags = SA_SIGINFO}, NULL);
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
    allocate();
    CHECK(done);
    while (wait_for_test())
        allocate();
}

static void waits_deep_in_prologue(void)
{
    wait_in_prologue(wait_deep_down, 0);
}

static void waits_on_signal_stack_in_prologue(void)
{
    wait_in_prologue(wait_on_signal_stack, SA_ONSTACK);
}

enum { STORM_THREADS = 8, STORM_SIGNALS = 20000 };
static atomic_int storm_signals;
static pthread_barrier_t storm_start;

static void *take_share_of_storm(void *unused)
{
    int taken = 0;
    pthread_barrier_wait(&storm_start);
    for (; storm_signals++ < STORM_SIGNALS; taken++)
        raise(SIGUSR1);
    CHECK(taken >= 10);
    return unused;
}

/* Ahead of a tracer on the same CPU, each thread has stopped again before that can look. */
static void takes_signals_in_a_storm(void)
{
    pthread_t threads[STORM_THREADS];
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1});
    signal(SIGUSR1, do_nothing);
    pthread_barrier_init(&storm_start, NULL, STORM_THREADS);
    while (wait_for_test()) {
        for (int i = 0; i < STORM_THREADS; i++)
            CHECK(pthread_create(&threads[i], NULL, take_share_of_storm, NULL) == 0);
        for (int i = 0; i < STORM_THREADS; i++)
            pthread_join(threads[i], NULL);
        allocate();
    }
}

static void allocates_without_pause(void)
{
    step_beside_threads(4, allocate_until_done, allocate_until_done);
}

static void execs_at_once(void)
{
    wait_for_test();
    CHECK(execl("/proc/self/exe", "oddities", "ignored_signals", NULL) == 0);
}

static void debugs_a_vfork_child(void)
{
    while (wait_for_test()) {
        pid_t child = vfork();
        if (child == 0)
            _exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0);
        check_child_succeeds(child);
    }
}

static void *volatile held;

static FRAME void *ends_with_calloc(void)
{
    held = malloc(4000);
    free(held);
    return calloc(1, 4000);
}

static FRAME void *ends_with_realloc(void)
{
    held = malloc(4000);
    free(held);
    return realloc(held = NULL, 40);
}

static FRAME void *either(int zeroed)
{
    return zeroed ? calloc(1, 3000) : malloc(3000);
}

/* After a tail call, the stack of the next round looks as if that call were still under way. */
static void makes_tail_calls(void)
{
    for (int i = 0; i < 20000; i++)
        free(ends_with_calloc());
    for (int i = 0; i < 20000; i++)
        free(ends_with_realloc());
    for (volatile int i = 0; i < 40000; i++)
        free(either(i & 1));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"ignored_signals", times_out_among_ignored_signals},
        {"undumpable", forks_undumpable},
        {"killed_forking", is_killed_as_it_forks},
        {"moves_code", moves_its_code},
        {"loads", loads_a_library},
        {"crowd", has_a_crowd_of_threads},
        {"trap_handler", lives_in_its_trap_handler},
        {"deep_handler", has_a_deep_handler},
        {"deep_prologue", waits_deep_in_prologue},
        {"stacked_prologue", waits_on_signal_stack_in_prologue},
        {"signal_storm", takes_signals_in_a_storm},
        {"no_pause", allocates_without_pause},
        {"execs", execs_at_once},
        {"debugs_child", debugs_a_vfork_child},
        {"tail_calls", makes_tail_calls},
    };
    CHECK(argc == 2);
    return RUN_SCENARIO(scenarios, argv[1]);
}
