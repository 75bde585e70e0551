#include "tracer/holder/wait.h"

#include <errno.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "common/containers.h"
#include "tracer/holder/engine.h"
#include "tracer/linux/freezer.h"
#include "tracer/linux/proc.h"

#define ONE_TASK_PATIENCE (20 * SECOND)
#define POLLING_TIME (50 * MICROSECOND)
enum { MOST_POLLED_TASKS = 64, TASKS_PER_PEEK = 2 };

enum { SYSCALL_STOP_SIGNAL = SIGTRAP | 0x80 }; /* with PTRACE_O_TRACESYSGOOD */

static enum stop_kind kind_of_ptrace_stop(int event, int signal)
{
    switch (event) {
    case PTRACE_EVENT_EXIT:
        return STOP_EXITING;
    case PTRACE_EVENT_EXEC:
        return STOP_EXEC;
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_CLONE:
        return STOP_CLONE;
    case PTRACE_EVENT_VFORK:
        return STOP_VFORK;
    case PTRACE_EVENT_VFORK_DONE:
        return STOP_VFORK_DONE;
    case PTRACE_EVENT_STOP:
        return signal == SIGTRAP ? STOP_INTERRUPTED : STOP_JOB_CONTROL;
    default:
        return signal == SYSCALL_STOP_SIGNAL ? STOP_SYSCALL : STOP_SIGNAL;
    }
}

static struct stop classify(const siginfo_t *info)
{
    struct stop stop = {.tid = info->si_pid, .kind = STOP_ENDED};
    if (info->si_code == CLD_EXITED) {
        stop.exit_status = info->si_status;
    } else if (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED) {
        stop.exit_status = PROCESS_BY_SIGNAL + 128 + info->si_status;
    } else {
        stop.signal = info->si_status & 0xff;
        stop.kind = kind_of_ptrace_stop(info->si_status >> 8, stop.signal);
    }
    return stop;
}

/* `tid` is 0 for any task. */
static bool reap(pid_t tid, int flags, struct stop *stop)
{
    siginfo_t info = {0};
    if (waitid(tid ? P_PID : P_ALL, (id_t)tid, &info, WEXITED | __WALL | flags) != 0 ||
        !info.si_pid)
        return false;
    *stop = classify(&info);
    return true;
}

/* A signal whose stop has been reaped is lost if we are killed, so that one is only looked at. */
static bool peek(pid_t tid, int flags, struct stop *stop)
{
    if (!reap(tid, WNOWAIT | flags, stop))
        return false;
    return stop->kind == STOP_SIGNAL || reap(stop->tid, WNOHANG, stop);
}

static bool has_queued(const struct holder *holder)
{
    return holder->next_stop < arrlenu(holder->stops);
}

/* waitid walks the list of all tasks unless it is given an id, so with many this is quicker. */
static void ask_each(struct holder *holder, bool only_interrupted)
{
    struct stop stop;
    for (ptrdiff_t i = 0; i < hmlen(holder->tasks); i++) {
        const struct task *task = holder->tasks[i].value;
        if ((task->interrupted || !only_interrupted) && peek(task->tid, WNOHANG, &stop))
            arrput(holder->stops, stop);
    }
}

bool wait_collect(struct holder *holder)
{
    if (has_queued(holder))
        return false;
    ask_each(holder, false);
    return true;
}

/* Waking a sleeping CPU takes as long as the rest of a stop, so frequent stops are polled for. */
static bool peek_eagerly(struct holder *holder, struct stop *stop)
{
    int64_t start = clock_now();
    bool found = false;
    while (holder->polls && !found && clock_now() - start < POLLING_TIME) {
        sched_yield();
        found = peek(0, WNOHANG, stop);
    }
    found = found || peek(0, 0, stop);
    holder->polls = holder->engine->stops_often && clock_now() - start < POLLING_TIME &&
                    hmlen(holder->tasks) <= MOST_POLLED_TASKS;
    return found;
}

/* The kernel always offers the same tasks first, so now and then each task is asked. */
static bool is_time_to_ask_each(const struct holder *holder)
{
    return hmlen(holder->tasks) > 1 && holder->peeks > hmlenu(holder->tasks) / TASKS_PER_PEEK;
}

bool wait_next(struct holder *holder, struct stop *stop)
{
    if (!has_queued(holder)) {
        if (holder->next_stop)
            arrdeln(holder->stops, 0, holder->next_stop);
        holder->next_stop = 0;
        if (is_time_to_ask_each(holder)) {
            holder->peeks = 0;
            ask_each(holder, false);
        } else if (hmlen(holder->tasks) > MOST_POLLED_TASKS) {
            ask_each(holder, true);
        }
    }
    if (has_queued(holder)) {
        *stop = holder->stops[holder->next_stop++];
        return true;
    }
    holder->peeks++;
    return peek_eagerly(holder, stop);
}

/*
 * A thread that calls exec takes the leader's id. Until that report is reaped, the kernel refuses
 * ptrace on the id, which keeps what we still mean for the old leader from the new program.
 */
static bool reap_own_stop(const struct task *task, int flags, struct stop *stop)
{
    while (reap(task->tid, WNOWAIT | flags, stop)) {
        if (stop->kind == STOP_EXEC) {
            errno = ESRCH;
            return false;
        }
        if (reap(task->tid, WNOHANG, stop))
            return true;
    }
    return false;
}

void wait_drop_signal(struct task *task)
{
    struct stop stop;
    if (task->signal_unreaped && reap_own_stop(task, WNOHANG, &stop) && stop.kind != STOP_SIGNAL)
        arrput(task->space->holder->stops, stop);
    task->signal_unreaped = false;
}

bool wait_is_tracee(pid_t tid)
{
    return waitid(P_PID, (id_t)tid, &(siginfo_t){0}, WEXITED | __WALL | WNOHANG | WNOWAIT) == 0;
}

bool wait_take_end(pid_t tid)
{
    struct stop stop;
    return reap(tid, WNOWAIT | WNOHANG, &stop) &&
           (stop.kind == STOP_EXITING || stop.kind == STOP_ENDED) && reap(tid, WNOHANG, &stop);
}

bool wait_for_task(struct task *task, struct stop *stop)
{
    /* A dead leader is not reported while other threads are unreaped, so each tick looks. */
    struct proc_status status;
    for (int64_t start = clock_now(); !reap_own_stop(task, 0, stop);) {
        if (errno != EINTR || !proc_status(task->tid, &status) || status.state == 'Z')
            return false;
        if (freezer_holds(task->tid) || clock_now() - start > ONE_TASK_PATIENCE) {
            task->space->frozen = true;
            return false;
        }
    }
    if (stop->kind != STOP_ENDED && stop->kind != STOP_EXITING)
        return true;
    arrput(task->space->holder->stops, *stop);
    return false;
}
