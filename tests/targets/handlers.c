/* Usage: handlers SCENARIO. Signal handlers that are running when a tracer comes or goes. */
#include <signal.h>

#include "tests/targets/busy.h"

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

enum { LINGERERS = 24 };

static void *signal_in_turn(void *threads)
{
    for (size_t i = 0; !done; i++) {
        pthread_kill(((pthread_t *)threads)[i % LINGERERS], SIGUSR1);
        usleep(1400);
    }
    return NULL;
}

/* With this many handlers, an attach soon meets one that interrupted an allocator's first bytes. */
static void has_deep_handlers(void)
{
    /* The sender starts after the threads that it signals, and is joined before them. */
    pthread_t threads[1 + LINGERERS], *lingerers = threads + 1;
    signal(SIGUSR1, linger_deep_down);
    for (size_t i = 0; i < LINGERERS; i++)
        CHECK(pthread_create(&lingerers[i], NULL, allocate_until_done, NULL) == 0);
    CHECK(pthread_create(&threads[0], NULL, signal_in_turn, lingerers) == 0);
    step_and_join(threads, COUNT_OF(threads));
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

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"trap_handler", lives_in_its_trap_handler},
        {"deep_handlers", has_deep_handlers},
        {"deep_prologue", waits_deep_in_prologue},
        {"stacked_prologue", waits_on_signal_stack_in_prologue},
        {"signal_storm", takes_signals_in_a_storm},
    };
    CHECK(argc == 2);
    return RUN_SCENARIO(scenarios, argv[1]);
}
