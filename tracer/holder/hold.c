#include "tracer/holder/hold.h"

#include <fcntl.h>

#include "common/clock.h"
#include "common/containers.h"
#include "tracer/holder/attach.h"
#include "tracer/holder/audit.h"
#include "tracer/holder/engine.h"
#include "tracer/holder/install.h"
#include "tracer/holder/messages.h"
#include "tracer/holder/orphans.h"
#include "tracer/holder/pause.h"
#include "tracer/holder/remote.h"
#include "tracer/holder/removal.h"
#include "tracer/holder/snapshot_child.h"
#include "tracer/holder/space.h"
#include "tracer/holder/task.h"
#include "tracer/linux/freezer.h"
#include "tracer/linux/proc.h"
#include "tracer/protocol/map.h"

#define HOLD_PATIENCE (500 * MILLISECOND)
enum { REMOVAL_TRIES = 24 };

/* Ends the space's part in the trace, unless the whole recording is about to end. */
static void close_space(struct space *space, int status)
{
    struct holder *holder = space->holder;
    if (space->id && space->is_wrapper)
        messages_note(holder, space->id,
                      "the programs that process %d started were not recorded; use --follow",
                      space->pid);
    if (space->id && (status != PROCESS_GOES_ON || !holder->detaching))
        messages_send(holder,
                      &(struct message){
                          .type = MESSAGE_PROCESS_END, .process = space->id, .exit_status = status},
                      NULL);
    pause_close(space);
    holder->engine->close(space);
    channel_unmap(&space->view);
    arrfree(space->regions);
    space->parent = space->id ? space->id : space->parent;
    space->id = 0;
}

static void interrupt_all(struct space *space)
{
    FOR_EACH (task, space->tasks)
        if ((*task)->state == TASK_RUNNING)
            task_interrupt(*task);
}

static void begin_hold(struct space *space)
{
    space_enter(space, SPACE_HOLDING);
    space->frozen = false;
    space->held_since = space->last_stop_at = clock_now();
    interrupt_all(space);
}

static void end_hold(struct space *space, enum space_state next)
{
    int64_t held = clock_now() - space->held_since;
    if (held > space->holder->longest_hold)
        space->holder->longest_hold = held;
    FOR_EACH (task, space->tasks)
        if ((*task)->state == TASK_HELD)
            task_release(*task);
    space_enter(space, next);
}

static void detach_if_held(struct task *task)
{
    if (task->state != TASK_HELD)
        return;
    /* This fails for a task that has been killed, which we must then still reap. */
    if (ptrace(PTRACE_DETACH, task->tid, NULL, NULL) == 0)
        task_free(task->space->holder, task);
    else
        task->state = TASK_RUNNING;
}

static void let_go(struct space *space)
{
    /* While the leader is traced, the kernel queues a signal that the process ignores. That would
     * wake a thread that we have let go already, and whose wait we can no longer restart. */
    struct task *leader = task_find(space->holder, space->pid);
    if (leader && leader->space == space)
        detach_if_held(leader);
    for (ptrdiff_t i = arrlen(space->tasks) - 1; i >= 0; i--)
        detach_if_held(space->tasks[i]);
    space->initial = false;
    close_space(space, PROCESS_GOES_ON);
    end_hold(space, SPACE_LET_GO);
}

/* Returns false if threads are in our code, and have been given a moment to leave it. */
static bool clean(struct space *space)
{
    /* A process that job control has stopped cannot run out of our code. A child that is to be
     * recorded must not run either, since it would allocate unseen. */
    bool last_try = ++space->removal_tries == REMOVAL_TRIES ||
                    space_held_task(space)->group_stopped ||
                    (space->origin == SPACE_FORKED && !(space->wants & WANT_DETACH));
    if (space->removal_tries == 1)
        audit_finish(space);
    if (removal_run(space, last_try) || last_try) {
        space->removal_tries = 0;
        return true;
    }
    space->retry_at =
        clock_now() + (int64_t)space->removal_tries * space->removal_tries * MILLISECOND / 8;
    end_hold(space, SPACE_AWAITING_EXIT_FROM_OUR_CODE);
    return false;
}

/* Returns false if it has found more tasks, which the hold must then wait for. */
static bool open_memory(struct space *space)
{
    struct task *task = space_held_task(space);
    bool inherits_hooks =
        space->origin == SPACE_FORKED && space->journal.changes && !space->removal_tries;
    space->memory =
        inherits_hooks ? remote_open_child_memory(task) : proc_open(task->tid, "mem", O_RDWR);
    space->memory_owner = task->tid;
    if (space->origin != SPACE_ATTACHED || !(space->wants & WANT_INSTALL))
        return true;
    orphans_adopt(space);
    if (!attach_sharers(space))
        return true;
    begin_hold(space);
    return false;
}

static bool is_due_to_detach(struct space *space)
{
    return space->holder->detaching && !snapshot_child_delays_detach(space);
}

/* Does what the space wants. Every task is held or parked, and at least one is held. */
static void serve_wants(struct space *space)
{
    const struct engine *engine = space->holder->engine;
    if (space->memory < 0 && !open_memory(space))
        return;
    if (engine->settle && !engine->settle(space))
        return;
    snapshot_child_reap(space);
    /* An install first clears what the parent or a killed holder has left. */
    if (space->wants & (WANT_INSTALL | WANT_DETACH) && space->state != SPACE_LET_GO &&
        !clean(space))
        return;
    if (space->wants & WANT_DETACH) {
        let_go(space);
        return;
    }
    unsigned wants = space->wants;
    space->wants = 0;
    if (wants & WANT_AUDIT)
        audit_repair(space);
    if (wants & WANT_INSTALL)
        install_first(space);
    else if (wants & WANT_RESCAN)
        install_again(space_held_task(space), false);
    if (wants & WANT_PAUSE)
        pause_serve(space);
    /* After a refusal the tasks stay held, for the detach. */
    if (!space->wants && !is_due_to_detach(space))
        end_hold(space, SPACE_RUNNING);
}

static bool all_are_held(const struct space *space)
{
    /* Tasks are served from the first on, so the last is the likeliest to be running. */
    for (ptrdiff_t i = arrlen(space->tasks) - 1; i >= 0; i--)
        if (space->tasks[i]->state == TASK_RUNNING)
            return false;
    return space_held_task(space);
}

static bool is_holding(const struct space *space)
{
    return space->state == SPACE_HOLDING || space->state == SPACE_LET_GO;
}

/* After a hold that took too long, the next waits until the slow tasks have stopped. */
static bool may_begin_hold(const struct space *space)
{
    if (space->state == SPACE_RUNNING)
        return true;
    FOR_EACH (task, space->tasks)
        if ((*task)->interrupted && (*task)->state == TASK_RUNNING)
            return false;
    return clock_now() >= space->retry_at;
}

bool hold_advance(struct space *space)
{
    while (arrlen(space->tasks)) {
        if (is_due_to_detach(space))
            space->wants |= WANT_DETACH;
        if (space->wants && !is_holding(space) && may_begin_hold(space))
            begin_hold(space);
        if (!is_holding(space) || !all_are_held(space))
            return true;
        serve_wants(space);
    }
    close_space(space, space->exit_status);
    memory_close_at(&space->memory);
    space->memory = -1;
    space->ended_at = clock_now();
    space_enter(space, SPACE_ENDED);
    return false;
}

bool hold_needs_timer(const struct space *space)
{
    return space->wants && !is_holding(space) &&
           (space->removal_tries || space->state == SPACE_RUNNING);
}

void hold_check_patience(struct space *space, int64_t now)
{
    /* The one task of a new space keeps no other waiting, and must not run before it is cleaned. */
    bool is_new = space->origin != SPACE_ATTACHED && space->memory < 0;
    if (space->state != SPACE_HOLDING || is_new || now - space->last_stop_at < HOLD_PATIENCE)
        return;
    for (ptrdiff_t i = arrlen(space->tasks) - 1; i >= 0; i--) {
        struct task *task = space->tasks[i];
        struct proc_status status;
        if (task->state != TASK_RUNNING || !proc_status(task->tid, &status))
            continue;
        /* A leader that was already exiting when we seized it will never stop. */
        if (status.state == 'Z') {
            task_free(space->holder, task);
        } else if (freezer_holds(task->tid)) {
            space->frozen = true;
        } else if (status.state == 'D' && !space->holder->attached && !space->holder->detaching) {
            messages_warn(space->holder,
                          "waiting for thread %d, which is in vfork or an uninterruptible sleep",
                          task->tid);
        }
    }
    interrupt_all(space);
    space->retry_at = now;
    space->was_slow_to_stop = true;
    end_hold(space, space->memory < 0 ? SPACE_AWAITING_FIRST_HOLD : SPACE_AWAITING_SLOW_TASK);
}
