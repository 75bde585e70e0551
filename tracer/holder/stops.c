#include "tracer/holder/stops.h"

#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "common/containers.h"
#include "tracer/holder/audit.h"
#include "tracer/holder/engine.h"
#include "tracer/holder/launch.h"
#include "tracer/holder/messages.h"
#include "tracer/holder/pause.h"
#include "tracer/holder/restart.h"
#include "tracer/holder/signal_frames.h"
#include "tracer/holder/snapshot_child.h"
#include "tracer/holder/space.h"
#include "tracer/holder/task.h"
#include "tracer/holder/wait.h"
#include "tracer/linux/proc.h"

#define STRAY_PATIENCE (500 * MILLISECOND)

static unsigned long event_message(pid_t tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
    return message;
}

static void on_end(struct holder *holder, struct task *task, int status)
{
    if (task->space) {
        task_farewell(task, true);
        if (task->tgid == task->space->pid)
            task->space->exit_status = status;
    }
    task_free(holder, task);
}

/* An exiting task is detached at once, since a leader would linger and never stop again. */
static void on_exit_stop(struct holder *holder, struct task *task)
{
    pid_t tid = task->tid;
    int status = (int)event_message(tid);
    if (task->space && task->space->id && arrlen(task->space->tasks) == 1)
        messages_send(holder,
                      &(struct message){.type = MESSAGE_MEMORY_USE,
                                        .process = task->space->id,
                                        .memory_use = proc_memory_use(tid)},
                      NULL);
    pause_at_exit(task, status);
    if (task->space && arrlen(task->space->tasks) == 1)
        audit_finish(task->space);
    on_end(holder, task,
           WIFEXITED(status) ? WEXITSTATUS(status) : PROCESS_BY_SIGNAL + 128 + WTERMSIG(status));
    ptrace(PTRACE_DETACH, tid, NULL, NULL);
}

static void on_event_stop(struct task *task)
{
    if (task->leaves && ptrace(PTRACE_DETACH, task->tid, NULL, NULL) == 0) {
        task_free(task->space->holder, task);
        return;
    }
    struct registers registers;
    if (registers_get(task->tid, &registers) && restart_interrupted_call(task, &registers, false))
        registers_set(task->tid, &registers);
    task->state = TASK_HELD;
    task->space->last_stop_at = clock_now();
    task_announce(task);
    if (!space_is_gathering(task->space))
        task_release(task);
}

/* vfork and posix_spawn report as vfork, but any clone can share the memory. */
static uint64_t clone_flags(const struct task *task)
{
    struct registers registers;
    if (!registers_get(task->tid, &registers))
        return 0;
    uint64_t first = registers_syscall_argument(&registers, 1), flags = 0;
    if (REGISTERS_SYSCALL(&registers) == SYS_clone3)
        flags = (uint64_t)ptrace(PTRACE_PEEKDATA, task->tid, first, NULL);
    return REGISTERS_SYSCALL(&registers) == SYS_clone   ? first
           : REGISTERS_SYSCALL(&registers) == SYS_vfork ? CLONE_VM
                                                        : flags;
}

static void place(struct task *child, struct space *space, pid_t tgid)
{
    task_join(child, space, tgid);
    if (child->state == TASK_HELD)
        on_event_stop(child);
}

static void on_clone(struct holder *holder, struct task *parent, bool is_vfork)
{
    /* A parent that is parked at an install keeps the signals that it has blocked, and would die
     * with us. So the install waits, unless slow ones that overlap could keep it waiting for ever.
     */
    bool delays_install =
        is_vfork && parent->space->wants & WANT_INSTALL && !parent->space->was_slow_to_stop;
    pid_t tid = (pid_t)event_message(parent->tid);
    uint64_t flags = clone_flags(parent);
    if (holder->command && !holder->options->follow && !(flags & CLONE_THREAD))
        parent->space->is_wrapper = launch_is_wrapper(parent->tid);
    struct task *child = task_find(holder, tid);
    /* A child that was killed at once may have been reaped already. */
    if (!child && tid && wait_is_tracee(tid))
        child = task_new(holder, tid);
    if (child && !child->space) {
        if (holder->engine->inherit)
            holder->engine->inherit(child, parent, false);
        if (!(flags & CLONE_THREAD))
            child->trail = parent->trail;
        /* An untraced child keeps the privileges of a set-user-ID program, and can be debugged. */
        bool needs_no_tracer = holder->engine->runs_untraced && !holder->options->follow;
        child->leaves = is_vfork && flags & CLONE_VM && (needs_no_tracer || delays_install);
        place(child, flags & CLONE_VM ? parent->space : space_fork(parent->space, tid),
              flags & CLONE_THREAD ? parent->tgid : tid);
    }
    task_resume(parent, 0);
    if (is_vfork && !delays_install)
        parent->state = TASK_PARKED;
}

/* The thread that called exec has taken the leader's id, and the other threads are gone. */
static void on_exec(struct holder *holder, pid_t pid)
{
    struct task *leader = task_find(holder, pid);
    struct task *caller = task_find(holder, (pid_t)event_message(pid));
    caller = caller && caller->space ? caller : leader;
    if (!caller || !caller->space) {
        ptrace(PTRACE_DETACH, pid, NULL, NULL);
        return;
    }
    struct space *old = caller->space, *space = space_new(holder, pid, SPACE_EXECUTED);
    bool same_process = pid == old->pid;
    bool followed = (same_process || holder->options->follow) && !(old->wants & WANT_DETACH) &&
                    !holder->options->scan.only;
    space->parent = same_process || !old->id ? old->parent : old->id;
    space->filtered = old->filtered;
    space->initial = old->initial && same_process;
    space->wants = followed ? WANT_INSTALL : WANT_DETACH;
    space_enter(space, SPACE_HOLDING);
    space->held_since = clock_now();

    struct task *task = task_new(holder, pid);
    task_join(task, space, pid);
    if (holder->engine->inherit)
        holder->engine->inherit(task, caller, true);
    if (leader && leader != caller)
        task_free(holder, leader);
    task_farewell(caller, false);
    task_free(holder, caller);
    if (same_process) {
        old->exit_status = PROCESS_STATUS_UNKNOWN;
        /* Its children have only prepared for the program that it now is. */
        old->is_wrapper = false;
        snapshot_child_hand_over(old, space);
    }
    task_resume(task, 0);
}

static void on_signal(struct task *task, int signal)
{
    struct registers registers;
    task->signal_unreaped = true;
    if (registers_get(task->tid, &registers)) {
        /* An ignored signal interrupts a system call only because the thread is traced. */
        if (restart_interrupted_call(task, &registers, true))
            registers_set(task->tid, &registers);
        const struct engine *engine = task->space->holder->engine;
        signal = engine->on_signal ? engine->on_signal(task, signal, &registers) : signal;
        if (signal)
            signal_frames_note(task, &registers);
    }
    task_resume(task, signal);
}

/* A child's first stop may come before its parent's report of it, and it then has no space yet. */
static struct task *stopped_task(struct holder *holder, pid_t tid)
{
    struct task *task = task_find(holder, tid);
    return task ? task : task_new(holder, tid);
}

static void on_task_stop(struct task *task, const struct stop *stop)
{
    struct space *space = task->space;
    if (space)
        space_keep_memory_writable(space, task);
    if (!space || stop->kind == STOP_INTERRUPTED || stop->kind == STOP_JOB_CONTROL) {
        task_note_stop(task, stop);
        task->state = TASK_HELD;
        if (space)
            on_event_stop(task);
    } else if (stop->kind == STOP_CLONE || stop->kind == STOP_VFORK) {
        on_clone(space->holder, task, stop->kind == STOP_VFORK);
    } else if (stop->kind == STOP_SIGNAL) {
        on_signal(task, stop->signal);
    } else {
        bool missed_install = stop->kind == STOP_VFORK_DONE && !task->announced;
        if (missed_install || (stop->kind == STOP_SYSCALL && restart_follow_wait(task)))
            task_interrupt(task);
        task_resume(task, 0);
    }
}

void stops_handle(struct holder *holder, const struct stop *stop)
{
    switch (stop->kind) {
    case STOP_ENDED:
        if (task_find(holder, stop->tid))
            on_end(holder, task_find(holder, stop->tid), stop->exit_status);
        if (stop->tid == holder->command)
            launch_end(holder, stop->exit_status);
        snapshot_child_note_end(holder, stop->tid);
        break;
    case STOP_EXITING:
        on_exit_stop(holder, stopped_task(holder, stop->tid));
        break;
    case STOP_EXEC:
        on_exec(holder, stop->tid);
        break;
    default:
        on_task_stop(stopped_task(holder, stop->tid), stop);
    }
}

static struct space *find_space(struct space **spaces, const struct task *task, pid_t tgid)
{
    FOR_EACH (space, spaces)
        if ((*space)->pid == tgid ||
            (arrlen((*space)->tasks) && proc_share_memory((*space)->tasks[0]->tid, task->tid)))
            return *space;
    return NULL;
}

/*
 * The task's parent was killed in the midst of a fork, and could have been in any space. So the
 * task gets the changes of every space, and the journal undoes only those that it finds in place.
 */
static void adopt(struct holder *holder, struct task *task)
{
    struct proc_status status;
    if (!proc_status(task->tid, &status))
        return;
    struct space *home = find_space(holder->spaces, task, status.tgid);
    if (!home) {
        struct journal journal = {0};
        FOR_EACH (space, holder->spaces)
            journal_add_doubtful(&journal, &(*space)->journal);
        FOR_EACH (space, holder->ended)
            journal_add_doubtful(&journal, &(*space)->journal);
        home = space_new(holder, task->tid, SPACE_FORKED);
        home->journal = journal;
        home->wants = WANT_DETACH;
    }
    place(task, home, status.tgid);
}

static bool is_report_queued(const struct holder *holder, pid_t child)
{
    for (size_t i = holder->next_stop; i < arrlenu(holder->stops); i++) {
        enum stop_kind kind = holder->stops[i].kind;
        if ((kind == STOP_CLONE || kind == STOP_VFORK) &&
            (pid_t)event_message(holder->stops[i].tid) == child)
            return true;
    }
    return false;
}

void stops_adopt_strays(struct holder *holder, int64_t now)
{
    bool collected = false;
    for (ptrdiff_t i = 0; i < hmlen(holder->tasks); i++) {
        struct task *task = holder->tasks[i].value;
        if (task->space || now - task->born <= STRAY_PATIENCE)
            continue;
        /* We may have been slow ourselves, while the parent's report was waiting to be reaped. */
        collected = collected || wait_collect(holder);
        if (collected && !is_report_queued(holder, task->tid))
            adopt(holder, task);
    }
}
