#include "tracer/holder/ticks.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "common/clock.h"

#define TICK (100 * MILLISECOND)
#define LONGEST_STOP (500 * MILLISECOND)
#define REST (3 * SECOND)

static volatile sig_atomic_t woken, told_to_end, may_abandon;
static sigjmp_buf after_abandoned_call;
static bool is_resting, has_reviver;
static timer_t reviver;

static void set_timer(int64_t first)
{
    struct itimerval timer = {.it_interval.tv_usec = TICK / MICROSECOND,
                              .it_value = {first / SECOND, first % SECOND / MICROSECOND}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

/*
 * A thread of the target that takes a signal or starts another waits for us, so we must never stay
 * stopped. SIGSTOP cannot be caught, but Linux's timers run on, and this one undoes it.
 */
static void set_reviver(int64_t first)
{
    struct itimerspec timer = {clock_span(LONGEST_STOP), clock_span(first)};
    if (has_reviver)
        timer_settime(reviver, 0, &timer, NULL);
}

static void on_wake(int signal)
{
    woken = true;
    told_to_end |= signal != SIGALRM && signal != SIGIO;
    /* A signal that comes just before waitid does not interrupt it, so the timer follows soon. */
    if (signal != SIGALRM)
        set_timer(MILLISECOND);
    else if (may_abandon)
        siglongjmp(after_abandoned_call, 1);
}

/* Linux lets a timer rest whose signal is ignored. */
static void on_continue(int signal)
{
    (void)signal;
}

/* A crash needs no handler, since the target survives our death in any form. */
static void take_over_signals(void)
{
    for (int number = 1; number < NSIG; number++) {
        bool crash = number == SIGSEGV || number == SIGBUS || number == SIGILL ||
                     number == SIGFPE || number == SIGABRT;
        bool wake = number == SIGALRM || number == SIGIO || number == SIGTERM || number == SIGINT ||
                    number == SIGHUP || number == SIGQUIT || number == SIGXCPU;
        struct sigaction action = {.sa_handler = crash ? SIG_DFL : wake ? on_wake : SIG_IGN};
        if (number == SIGCHLD)
            action = (struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP};
        if (number == SIGCONT)
            action = (struct sigaction){.sa_handler = on_continue, .sa_flags = SA_RESTART};
        /* A jump out of one handler must not skip another that it has interrupted. */
        sigfillset(&action.sa_mask);
        sigaction(number, &action, NULL);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void ticks_begin(int control)
{
    take_over_signals();
    fcntl(control, F_SETOWN, getpid());
    fcntl(control, F_SETFL, O_ASYNC);
    set_timer(TICK);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    has_reviver = timer_create(CLOCK_MONOTONIC, &event, &reviver) == 0;
    set_reviver(LONGEST_STOP);
}

bool ticks_take(void)
{
    if (!woken)
        return false;
    woken = false;
    ticks_end_rest();
    return true;
}

bool ticks_told_to_end(void)
{
    return told_to_end;
}

bool ticks_call_until_tick(void (*call)(void *), void *argument)
{
    if (sigsetjmp(after_abandoned_call, true)) {
        may_abandon = false;
        return false;
    }
    may_abandon = true;
    call(argument);
    may_abandon = false;
    return true;
}

void ticks_hasten(int64_t delay)
{
    set_timer(delay);
}

void ticks_rest(void)
{
    is_resting = true;
    set_reviver(REST + TICK);
    set_timer(REST);
    /* That may have undone what on_wake did a moment before. */
    if (woken)
        set_timer(MILLISECOND);
}

void ticks_end_rest(void)
{
    if (!is_resting)
        return;
    is_resting = false;
    set_reviver(LONGEST_STOP);
    set_timer(TICK);
}
