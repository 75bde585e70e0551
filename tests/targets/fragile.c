/* Usage: fragile SCENARIO. Programs that notice if we take what is not ours, or hold them up. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>

#include "tests/targets/target.h"

enum { PAINT = 0xa5, TIMEOUT_MS = 300, ROUNDS = 25 };

/* Waits for the test on a stack of which it owns nothing, as a runtime with tiny stacks may. */
static void painted_stack(void)
{
    static unsigned char stack[4096] __attribute__((aligned(16)));
    memset(stack, PAINT, sizeof stack);
    for (char order = 's'; order == 's';) {
        long result = SYS_read;
        say("waiting");
        __asm__ volatile("xchg %%rsp, %%rbx; syscall; xchg %%rsp, %%rbx"
                         : "+a"(result)
                         : "b"(stack + sizeof stack), "D"(STDIN_FILENO), "S"(&order), "d"(1)
                         : "rcx", "r11", "memory");
        CHECK(result == 1);
        for (size_t i = 0; i < sizeof stack; i++)
            CHECK(stack[i] == PAINT);
        free(keep(malloc(10)));
    }
}

static long milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void on_alarm(int number)
{
    (void)number;
}

static bool times_out_early(int poller)
{
    long start = milliseconds();
    return epoll_wait(poller, &(struct epoll_event){0}, 1, TIMEOUT_MS) == 0 &&
           milliseconds() - start < TIMEOUT_MS - 1;
}

/* Each wait is cut short by a handled signal, and the next is the same call from the same frame. */
static void handled_signals(void)
{
    int poller = epoll_create1(0);
    signal(SIGALRM, on_alarm);
    while (wait_for_test()) {
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
        for (int i = 0; i < ROUNDS; i++)
            CHECK(!times_out_early(poller));
        setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    }
}

static int wake_fd;
static atomic_bool done;

static void *signal_and_wake(void *waiter)
{
    while (!done) {
        usleep(20000);
        pthread_kill(*(pthread_t *)waiter, SIGWINCH);
        eventfd_write(wake_fd, 1);
    }
    return NULL;
}

/* As when a child exits: an ignored signal and an event come together, and the wait returns. */
static void signals_with_events(void)
{
    pthread_t self = pthread_self(), sender;
    int poller = epoll_create1(0);
    wake_fd = eventfd(0, EFD_NONBLOCK);
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, wake_fd, &(struct epoll_event){.events = EPOLLIN}) == 0);
    while (wait_for_test()) {
        done = false;
        CHECK(pthread_create(&sender, NULL, signal_and_wake, &self) == 0);
        for (int i = 0; i < ROUNDS; i++) {
            CHECK(!times_out_early(poller));
            eventfd_read(wake_fd, &(eventfd_t){0});
        }
        done = true;
        pthread_join(sender, NULL);
    }
}

/* Has a second libc, in a namespace of its own, until its first step. */
static void second_libc(void)
{
    void *plugin = dlmopen(LM_ID_NEWLM, "libm.so.6", RTLD_NOW);
    CHECK(plugin);
    while (wait_for_test()) {
        CHECK(!plugin || dlclose(plugin) == 0);
        plugin = NULL;
        free(keep(malloc(10)));
    }
}

static void no_time_stamp_counter(void)
{
    CHECK(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
    while (wait_for_test())
        free(keep(malloc(1 << 20)));
}

static void signals_itself(void)
{
    signal(SIGALRM, on_alarm);
    while (wait_for_test())
        raise(SIGALRM);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"painted_stack", painted_stack},
        {"handled_signals", handled_signals},
        {"signals_with_events", signals_with_events},
        {"second_libc", second_libc},
        {"no_time_stamp_counter", no_time_stamp_counter},
        {"signals_itself", signals_itself},
    };
    CHECK(argc == 2);
    return RUN_SCENARIO(scenarios, argv[1]);
}
