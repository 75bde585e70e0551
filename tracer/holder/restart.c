#include "tracer/holder/restart.h"

#include <errno.h>
#include <sys/syscall.h>

#include "common/clock.h"
#include "common/memory.h"
#include "tracer/holder/seccomp.h"
#include "tracer/linux/proc.h"

static const struct timed_call {
    long number;
    unsigned timeout_arg;
    bool in_milliseconds; /* or else it points to a timespec */
    long result;          /* when the time is up */
} timed_calls[] = {
    {SYS_epoll_wait, 4, true, 0},
    {SYS_epoll_pwait, 4, true, 0},
    {SYS_epoll_pwait2, 4, false, 0},
    {SYS_io_getevents, 5, false, 0},
    {SYS_rt_sigtimedwait, 3, false, -EAGAIN},
    {SYS_semtimedop, 4, false, -EAGAIN},
    /* The kernel resumes these by itself, unless restart_syscall is forbidden. */
    {SYS_poll, 3, true, 0},
    {SYS_nanosleep, 1, false, 0},
    {SYS_clock_nanosleep, 3, false, 0},
    {SYS_futex, 4, false, -ETIMEDOUT},
};

/* Negative if it has none. */
static int64_t timeout_of(const struct task *task, const struct timed_call *call,
                          const struct registers *registers)
{
    uint64_t argument = registers_syscall_argument(registers, call->timeout_arg);
    struct timespec span;
    if (call->in_milliseconds)
        return (int)argument * MILLISECOND;
    if (!argument || !proc_peek(task->space->memory, argument, &span, sizeof span) ||
        (uint64_t)span.tv_sec > INT32_MAX || (uint64_t)span.tv_nsec > SECOND)
        return -1;
    return span.tv_sec * SECOND + span.tv_nsec;
}

/*
 * A restart begins the timeout anew, so frequent interruptions would keep it from ever running out.
 * Only a call that we have followed is known to be the same one. Following costs two stops, so it
 * begins at a signal, or when our own stops come more often than the timeout.
 */
static bool is_time_up(struct task *task, const struct timed_call *call,
                       const struct registers *registers, bool by_signal)
{
    struct interrupted_wait *wait = &task->wait;
    int64_t now = clock_now(), timeout = timeout_of(task, call, registers);
    if (!wait->followed) {
        bool recurs = wait->since && now - wait->since < timeout;
        *wait = (struct interrupted_wait){.sp = REGISTERS_SP(registers),
                                          .number = call->number,
                                          .timeout = timeout,
                                          .since = now,
                                          .followed = timeout >= 0 && (by_signal || recurs)};
    }
    if (timeout < 0 || now - wait->since < wait->timeout)
        return false;
    *wait = (struct interrupted_wait){0};
    return true;
}

static bool may_resume(const struct task *task)
{
    return !task->space->filtered ||
           seccomp_judge(task->tid, &(struct seccomp_data){.nr = SYS_restart_syscall}, 1) ==
               VERDICT_ALLOWED;
}

bool restart_interrupted_call(struct task *task, struct registers *registers, bool by_signal)
{
    long number = REGISTERS_SYSCALL(registers), error = -(long)REGISTERS_RESULT(registers);
    /* close has done its work even when it fails so. */
    if (number < 0 || number == SYS_close ||
        !(error == EINTR || (error == ERESTART_RESTARTBLOCK && !may_resume(task))))
        return false;
    /* If a handler does run, the kernel turns this back into EINTR. */
    long result = -ERESTARTNOHAND;
    for (size_t i = 0; i < COUNT_OF(timed_calls); i++)
        if (timed_calls[i].number == number &&
            is_time_up(task, &timed_calls[i], registers, by_signal))
            result = timed_calls[i].result;
    REGISTERS_RESULT(registers) = (uint64_t)result;
    return true;
}

bool restart_follow_wait(struct task *task)
{
    struct registers registers;
    struct interrupted_wait *wait = &task->wait;
    if (!wait->followed || !registers_get(task->tid, &registers))
        return false;
    bool same =
        REGISTERS_SYSCALL(&registers) == wait->number && REGISTERS_SP(&registers) == wait->sp;
    long error = -(long)REGISTERS_RESULT(&registers);
    bool interrupted = error == EINTR || error == ERESTART_RESTARTBLOCK;
    /* At the entry of a call, the kernel has put ENOSYS in the place of its result. */
    if (!same || !(interrupted || error == ENOSYS))
        *wait = (struct interrupted_wait){0};
    return same && interrupted;
}
