#include "tracer/holder/task.h"

#include <signal.h>

#include "common/clock.h"
#include "common/containers.h"
#include "tracer/holder/engine.h"
#include "tracer/holder/space.h"
#include "tracer/holder/wait.h"
#include "tracer/linux/proc.h"
#include "tracer/protocol/send.h"

struct task *task_find(struct holder *holder, pid_t tid)
{
    return hmget(holder->tasks, tid);
}

struct task *task_new(struct holder *holder, pid_t tid)
{
    struct task *task = xcalloc(1, sizeof *task);
    task->tid = task->tgid = tid;
    task->born = clock_now();
    hmput(holder->tasks, tid, task);
    return task;
}

void task_join(struct task *task, struct space *space, pid_t tgid)
{
    task->space = space;
    task->tgid = tgid;
    arrput(space->tasks, task);
}

void task_free(struct holder *holder, struct task *task)
{
    holder->engine->end_task(task);
    struct space *space = task->space;
    if (space && space->memory_owner == task->tid)
        space->memory_owner = 0;
    for (ptrdiff_t i = space ? arrlen(space->tasks) - 1 : -1; i >= 0; i--) {
        if (space->tasks[i] == task) {
            arrdelswap(space->tasks, (size_t)i);
            break;
        }
    }
    if (task_find(holder, task->tid) == task)
        (void)hmdel(holder->tasks, task->tid);
    free(task);
}

static void send_name(const struct task *task, enum event_op op, bool with_name)
{
    struct event event = {.op = op & 31, .tid = (uint32_t)task->tid, .call = {.address = 0}};
    if (with_name)
        proc_thread_name(task->tgid, task->tid, event.thread.name);
    send_rare(&task->space->view, event);
}

void task_announce(struct task *task)
{
    struct space *space = task->space;
    if (task->announced || !space->id)
        return;
    task->announced = true;
    space->holder->engine->begin_task(task);
    /* A child of vfork is a thread of the trace only if it allocates. */
    if (task->tgid == space->pid)
        send_name(task, OP_THREAD_START, true);
}

void task_farewell(struct task *task, bool with_name)
{
    if (task->announced && task->space->id && task->tgid == task->space->pid)
        send_name(task, OP_THREAD_END, with_name);
}

void task_interrupt(struct task *task)
{
    task->interrupted = true;
    ptrace(PTRACE_INTERRUPT, task->tid, NULL, NULL);
}

static void run(struct task *task, int signal)
{
    task->state = TASK_RUNNING;
    task->signal_unreaped = false;
    ptrace(task->wait.followed ? PTRACE_SYSCALL : PTRACE_CONT, task->tid, NULL, signal);
}

void task_resume(struct task *task, int signal)
{
    /* The kernel forgets a pending PTRACE_INTERRUPT at any stop. */
    task->interrupted = false;
    /* A group stop that came during a remote call has yet to take effect. */
    if (space_is_gathering(task->space) || task->group_stopped)
        task_interrupt(task);
    run(task, signal);
}

void task_release(struct task *task)
{
    task->state = TASK_RUNNING;
    if (task->group_stopped)
        ptrace(PTRACE_LISTEN, task->tid, NULL, NULL);
    else
        run(task, 0);
}

void task_take_signal(struct task *task)
{
    run(task, 0);
}

void task_note_stop(struct task *task, const struct stop *stop)
{
    task->group_stopped = stop->kind == STOP_JOB_CONTROL;
    task->interrupted = false;
}

bool task_stop_again(struct task *task, int signal)
{
    struct stop stop;
    task->signal_unreaped = false;
    do {
        task_interrupt(task);
        if (ptrace(PTRACE_CONT, task->tid, NULL, signal) != 0 || !wait_for_task(task, &stop))
            return false;
        signal = stop.kind == STOP_SIGNAL ? stop.signal : 0;
    } while (stop.kind != STOP_INTERRUPTED && stop.kind != STOP_JOB_CONTROL);
    task_note_stop(task, &stop);
    return true;
}

/* Returns a bit for each signal in the queue, and sets `*info` if `signal` is among them. */
static uint64_t read_queue(const struct task *task, bool shared, int signal, siginfo_t *info)
{
    siginfo_t pending[32];
    uint64_t signals = 0;
    struct __ptrace_peeksiginfo_args range = {.flags = shared ? PTRACE_PEEKSIGINFO_SHARED : 0,
                                              .nr = COUNT_OF(pending)};
    for (long count; (count = ptrace(PTRACE_PEEKSIGINFO, task->tid, &range, pending)) > 0;) {
        for (long i = 0; i < count; i++) {
            signals |= SIGNAL_BIT(pending[i].si_signo);
            if (info && pending[i].si_signo == signal)
                *info = pending[i];
        }
        range.off += (uint64_t)count;
    }
    return signals;
}

bool task_find_pending(const struct task *task, int signal, bool shared, siginfo_t *info)
{
    return read_queue(task, shared, signal, info) & SIGNAL_BIT(signal);
}

uint64_t task_shared_pending(const struct task *task)
{
    return read_queue(task, true, 0, NULL);
}

bool task_get_mask(const struct task *task, uint64_t *mask)
{
    return ptrace(PTRACE_GETSIGMASK, task->tid, sizeof *mask, mask) == 0;
}

bool task_set_mask(const struct task *task, uint64_t mask)
{
    return ptrace(PTRACE_SETSIGMASK, task->tid, sizeof mask, &mask) == 0;
}
