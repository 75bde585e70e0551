#include "tracer/holder/space.h"

#include <fcntl.h>

#include "common/clock.h"
#include "common/containers.h"
#include "tracer/holder/attach.h"
#include "tracer/holder/engine.h"
#include "tracer/holder/install.h"
#include "tracer/holder/messages.h"
#include "tracer/holder/removal.h"
#include "tracer/holder/task.h"
#include "tracer/linux/proc.h"
#include "tracer/protocol/map.h"

#define HOLD_PATIENCE (500 * MILLISECOND)
enum { REMOVAL_TRIES = 24 };

struct space *space_new(struct holder *holder, pid_t pid, enum origin origin)
{
    struct space *space = xcalloc(1, sizeof *space);
    *space = (struct space){.holder = holder,
                            .pid = pid,
                            .origin = origin,
                            .memory = -1,
                            .exit_status = PROCESS_STATUS_UNKNOWN};
    arrput(holder->spaces, space);
    return space;
}

struct space *space_fork(const struct space *parent, pid_t pid)
{
    struct space *space = space_new(parent->holder, pid, SPACE_FORKED);
    space->parent = parent->id ? parent->id : parent->parent;
    space->filtered = parent->filtered;
    space->syscall_code = parent->syscall_code;
    space->journal = journal_copy(&parent->journal);
    space->wants = parent->holder->options->follow ? WANT_INSTALL : WANT_DETACH;
    return space;
}

struct task *space_held_task(const struct space *space)
{
    FOR_EACH (task, space->tasks)
        if ((*task)->state == TASK_HELD)
            return *task;
    return NULL;
}

/* Ends its part in the trace, unless the whole recording is about to end. */
static void close_space(struct space *space, int status)
{
    struct holder *holder = space->holder;
    if (space->id && (status != PROCESS_GOES_ON || !holder->detaching))
        messages_send(holder,
                      &(struct message){
                          .type = MESSAGE_PROCESS_END, .process = space->id, .exit_status = status},
                      NULL);
    holder->engine->close(space);
    channel_unmap(&space->view);
    arrfree(space->regions);
    space->parent = space->id ? space->id : space->parent;
    space->id = 0;
}

void space_free(struct space *space)
{
    journal_clear(&space->journal);
    arrfree(space->tasks);
    free(space);
}

static void end_hold(struct space *space)
{
    int64_t held = clock_now() - space->held_since;
    if (held > space->holder->longest_hold)
        space->holder->longest_hold = held;
    space->holding = false;
    FOR_EACH (task, space->tasks)
        if ((*task)->state == TASK_HELD)
            task_release(*task);
}

static void let_go(struct space *space)
{
    for (ptrdiff_t i = arrlen(space->tasks) - 1; i >= 0; i--) {
        struct task *task = space->tasks[i];
        if (task->state != TASK_HELD)
            continue;
        /* This fails for a task that has been killed, which we must then still reap. */
        if (ptrace(PTRACE_DETACH, task->tid, NULL, NULL) == 0)
            task_free(space->holder, task);
        else
            task->state = TASK_RUNNING;
    }
    space->cleaned = true;
    space->initial = false;
    end_hold(space);
    space->holding = true;
    close_space(space, PROCESS_GOES_ON);
}

/* Returns false if threads are in our code, and have been given a moment to leave it. */
static bool clean(struct space *space)
{
    /* A child that is to be recorded would allocate unseen meanwhile. */
    bool last_try = ++space->removal_tries == REMOVAL_TRIES ||
                    space_held_task(space)->group_stopped ||
                    (space->origin == SPACE_FORKED && !(space->wants & WANT_DETACH));
    if (removal_run(space, last_try) || last_try) {
        space->removal_tries = 0;
        return true;
    }
    space->retry_at =
        clock_now() + (int64_t)space->removal_tries * space->removal_tries * MILLISECOND / 8;
    end_hold(space);
    return false;
}

/* Every task is held or parked, and at least one is held. */
static void settle(struct space *space)
{
    const struct engine *engine = space->holder->engine;
    if (space->memory < 0) {
        struct task *task = space_held_task(space);
        space->memory =
            space->origin == SPACE_FORKED && space->journal.changes && !space->removal_tries
                ? remote_open_child_memory(task)
                : proc_open(task->tid, "mem", O_RDWR);
        if (space->origin == SPACE_ATTACHED && space->wants & WANT_INSTALL) {
            removal_find_orphans(space);
            if (attach_sharers(space)) {
                space->holding = false;
                return;
            }
        }
    }
    if ((engine->settle && !engine->settle(space)) ||
        (space->wants & (WANT_INSTALL | WANT_DETACH) && !space->cleaned && !clean(space)))
        return;
    if (space->wants & WANT_DETACH) {
        let_go(space);
        return;
    }
    unsigned wants = space->wants;
    space->wants = 0;
    if (wants & WANT_INSTALL)
        install_first(space);
    else if (wants & WANT_RESCAN)
        install_again(space_held_task(space), false);
    /* After a refusal it stays held, for the detach. */
    if (!space->wants && !space->holder->detaching)
        end_hold(space);
}

static bool all_are_held(const struct space *space)
{
    /* They are served from the first on. */
    for (ptrdiff_t i = arrlen(space->tasks) - 1; i >= 0; i--)
        if (space->tasks[i]->state == TASK_RUNNING)
            return false;
    return space_held_task(space);
}

/* After a hold that took too long, the next waits until the slow tasks have stopped. */
static bool may_begin_hold(const struct space *space)
{
    FOR_EACH (task, space->tasks)
        if ((*task)->interrupted && (*task)->state == TASK_RUNNING && space->retry_at)
            return false;
    return clock_now() >= space->retry_at;
}

static void interrupt_all(struct space *space)
{
    FOR_EACH (task, space->tasks)
        if ((*task)->state == TASK_RUNNING)
            task_interrupt(*task);
}

bool space_advance(struct space *space)
{
    while (arrlen(space->tasks)) {
        if (space->holder->detaching)
            space->wants |= WANT_DETACH;
        if (space->wants && !space->holding && may_begin_hold(space)) {
            space->holding = true;
            space->held_since = space->last_stop_at = clock_now();
            space->retry_at = 0;
            interrupt_all(space);
        }
        if (!space->holding || !all_are_held(space))
            return true;
        settle(space);
    }
    close_space(space, space->exit_status);
    memory_close_at(&space->memory);
    space->memory = -1;
    space->ended_at = clock_now();
    return false;
}

void space_check_hold(struct space *space, int64_t now)
{
    /* The one task of a new space keeps no other waiting, and must not run as it is. */
    bool is_new = space->origin != SPACE_ATTACHED && space->memory < 0;
    if (!space->holding || space->cleaned || is_new || now - space->last_stop_at < HOLD_PATIENCE)
        return;
    for (ptrdiff_t i = arrlen(space->tasks) - 1; i >= 0; i--) {
        struct task *task = space->tasks[i];
        struct proc_status status;
        if (task->state != TASK_RUNNING || !proc_status(task->tid, &status))
            continue;
        /* A leader that was already exiting when we seized it will never stop. */
        if (status.state == 'Z') {
            task_free(space->holder, task);
        } else if (status.state == 'D' && !space->holder->attached && !space->holder->detaching) {
            struct message warning = {.type = MESSAGE_WARNING};
            error_set(&warning.text,
                      "waiting for thread %d, which is in vfork or an uninterruptible sleep",
                      task->tid);
            messages_send(space->holder, &warning, NULL);
        }
    }
    interrupt_all(space);
    space->retry_at = now;
    end_hold(space);
}
