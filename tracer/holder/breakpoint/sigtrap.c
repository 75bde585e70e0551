#include "tracer/holder/breakpoint/sigtrap.h"

#include <signal.h>
#include <sys/syscall.h>

#include "common/clock.h"
#include "common/containers.h"
#include "tracer/holder/breakpoint/thread.h"
#include "tracer/holder/guard.h"
#include "tracer/holder/space.h"
#include "tracer/holder/task.h"
#include "tracer/linux/proc.h"

static struct sigtrap *state_of(struct task *task)
{
    return &trapped_thread(task)->sigtrap;
}

void sigtrap_set_program(struct task *task, const struct program_signals *program)
{
    FOR_EACH (other, task->space->tasks)
        if ((*other)->tgid == task->tgid)
            state_of(*other)->program = *program;
}

static bool is_pending(const struct task *task)
{
    return task_find_pending(task, SIGTRAP, false, NULL) ||
           task_find_pending(task, SIGTRAP, true, NULL);
}

void sigtrap_begin_task(struct task *task)
{
    struct sigtrap *state = state_of(task);
    uint64_t real;
    if (!task_get_mask(task, &real))
        return;
    state->mask = sigtrap_program_mask(task, real);
    state->is_hidden = true;
    state->really_blocked = real & TRAP && is_pending(task);
    if (real & TRAP && !state->really_blocked)
        task_set_mask(task, real & ~TRAP);
}

bool sigtrap_hide(struct space *space, struct error *error)
{
    struct breakpoints *breakpoints = space->engine;
    struct task **members = space_group_members(space, &(bool){0});
    bool ok = true;
    FOR_EACH (member, members) {
        struct remote remote = {.task = *member};
        struct program_signals program = {0};
        ok = ok && guard_install(&remote, breakpoints->guard, &program, error);
        remote_end(&remote);
        sigtrap_set_program(*member, &program);
    }
    arrfree(members);
    guard_decide_healing(space, breakpoints->guard);
    FOR_EACH (task, space->tasks)
        if (ok && (*task)->state == TASK_HELD)
            sigtrap_begin_task(*task);
    return ok;
}

/*
 * Masks also change unseen. A signal handler adds to the known mask, and takes that back as it
 * returns. A mask that has every other signal in it was made by sigfillset.
 */
uint64_t sigtrap_program_mask(struct task *task, uint64_t real)
{
    const struct sigtrap *state = state_of(task);
    bool same = !((state->mask ^ real) & OTHER_SIGNALS);
    bool extended = !(state->mask & OTHER_SIGNALS & ~real);
    bool blocked =
        (extended && state->mask & TRAP) || (!same && (real & OTHER_SIGNALS) == OTHER_SIGNALS);
    return state->is_hidden && blocked ? real | TRAP : real;
}

void sigtrap_give_back(struct task *task)
{
    uint64_t real;
    if (state_of(task)->is_hidden && task_get_mask(task, &real) &&
        sigtrap_program_mask(task, real) != real)
        task_set_mask(task, real | TRAP);
    state_of(task)->is_hidden = false;
}

void sigtrap_inherit(struct task *task, struct task *parent, bool executed)
{
    const struct sigtrap *old = state_of(parent);
    struct sigtrap *state = state_of(task);
    *state =
        (struct sigtrap){.program = old->program, .mask = old->mask, .is_hidden = old->is_hidden};
    if (!executed)
        return;
    state->ignores_after_exec = old->program.trap.handler == HANDLER_IGNORE;
    state->program = (struct program_signals){0};
    sigtrap_give_back(task);
}

bool sigtrap_is_in_use(struct task *task)
{
    return state_of(task)->program.trap.handler != HANDLER_DEFAULT || state_of(task)->mask & TRAP;
}

static bool has_handler(const struct task *task)
{
    struct proc_status status;
    return !proc_status(task->tid, &status) || status.caught & TRAP;
}

static void put_guard_back(struct task *task)
{
    struct remote remote = {.task = task};
    const struct breakpoints *breakpoints = task->space->engine;
    if (!has_handler(task))
        guard_set_action(&remote, breakpoints->guard, &state_of(task)->program);
    remote_end(&remote);
}

bool sigtrap_after_trap(struct task *task, bool merged, bool traps_again_soon)
{
    struct sigtrap *state = state_of(task);
    bool may_have_been_blocked = state->really_blocked || state->in_handler;
    uint64_t real;
    ((struct breakpoints *)task->space->engine)->trapped = true;
    state->really_blocked = merged;
    state->in_handler = false;
    /* The kernel queues a signal again if it is blocked when we pass it on. */
    if (merged && !(task_get_mask(task, &real) && task_set_mask(task, real | TRAP) &&
                    task_stop_again(task, SIGTRAP)))
        return false;
    /* Each system call here adds a tenth to a stop, so none is made that can wait for the next. */
    if (!may_have_been_blocked && !traps_again_soon && task_get_mask(task, &real))
        may_have_been_blocked =
            (real ^ state->mask) & OTHER_SIGNALS && sigtrap_program_mask(task, real) & TRAP;
    if (may_have_been_blocked)
        put_guard_back(task);
    return true;
}

static int pass_to_handler(struct task *task)
{
    struct program_signals program = state_of(task)->program;
    state_of(task)->in_handler = true;
    if (program.trap.flags & SA_RESETHAND) {
        program.trap.handler = HANDLER_DEFAULT;
        sigtrap_set_program(task, &program);
    }
    return SIGTRAP;
}

int sigtrap_deliver(struct task *task, int code)
{
    struct sigtrap *state = state_of(task);
    uint64_t real, handler = state->program.trap.handler;
    if (state->own_trap == OWN_TRAP_CLEARED) {
        state->own_trap = OWN_TRAP_NONE;
        return pass_to_handler(task);
    }
    if (!state->is_hidden || !task_get_mask(task, &real))
        return SIGTRAP;
    /* In a call such as sigsuspend, the mask that we get is the one that the call will restore. */
    state->really_blocked = real & TRAP;
    bool was_sent = code <= 0;
    if (was_sent && sigtrap_program_mask(task, real) != real) {
        state->really_blocked = task_set_mask(task, real | TRAP);
        return SIGTRAP;
    }
    if (handler <= HANDLER_IGNORE)
        return handler == HANDLER_IGNORE && was_sent ? 0 : SIGTRAP;
    if (arrlen(task->space->tasks) == 1 && has_handler(task))
        return pass_to_handler(task);
    /* Another thread might reset the handler just as this one takes the signal. */
    task_set_mask(task, real | TRAP);
    state->own_trap = real & TRAP ? OWN_TRAP_AWAITED : OWN_TRAP_PUT_OFF;
    task->space->wants |= WANT_ENGINE;
    return SIGTRAP;
}

void sigtrap_check(struct space *space, int64_t now)
{
    struct breakpoints *breakpoints = space->engine;
    struct proc_status status;
    if (!breakpoints || (!breakpoints->trapped && now - breakpoints->checked_at < SECOND) ||
        !arrlen(space->tasks) || !proc_status(space->tasks[0]->tid, &status))
        return;
    int filters = status.seccomp_mode + status.seccomp_filters;
    breakpoints->filters_changed |= filters != breakpoints->filters;
    if (breakpoints->filters_changed || (breakpoints->trapped && !(status.caught & TRAP)))
        space->wants |= WANT_ENGINE;
    breakpoints->filters = filters;
    breakpoints->trapped = false;
    breakpoints->checked_at = now;
}

/* A trap may be queued behind the stop that we asked for, and must be taken before a detach. */
static bool drain(struct space *space)
{
    bool any = false;
    FOR_EACH (each, space->tasks) {
        struct task *task = *each;
        uint64_t mask;
        if (task->state == TASK_HELD && task_find_pending(task, SIGTRAP, false, NULL) &&
            task_get_mask(task, &mask) && !(mask & TRAP)) {
            task_take_signal(task);
            any = true;
        }
    }
    return any;
}

/* Delivers one at a time, while no other thread can trap and reset the handler again. */
static bool deliver_one(struct space *space)
{
    FOR_EACH (each, space->tasks) {
        struct task *task = *each;
        struct sigtrap *state = state_of(task);
        uint64_t mask;
        bool put_off = state->own_trap == OWN_TRAP_PUT_OFF;
        bool awaited = state->own_trap == OWN_TRAP_AWAITED;
        state->own_trap = OWN_TRAP_NONE;
        if ((awaited ||
             (put_off && task_get_mask(task, &mask) && task_set_mask(task, mask & ~TRAP))) &&
            is_pending(task)) {
            state->own_trap = OWN_TRAP_CLEARED;
            task_take_signal(task);
            return true;
        }
    }
    return false;
}

static void ignore_again(struct task *task)
{
    struct remote remote = {.task = task};
    struct signal_action action = {.handler = HANDLER_IGNORE};
    REMOTE_CALL(&remote, SYS_rt_sigaction, SIGTRAP, remote_put(&remote, &action, sizeof action), 0,
                sizeof action.mask);
    remote_end(&remote);
    state_of(task)->ignores_after_exec = false;
}

/* From the journal, since a child of fork has the guard but no engine of its own. */
static uint64_t guard_in(const struct space *space)
{
    uint64_t guard = 0;
    FOR_EACH (change, space->journal.changes)
        guard = change->type == CHANGE_GUARD ? change->address : guard;
    return guard;
}

bool sigtrap_settle(struct space *space)
{
    struct breakpoints *breakpoints = space->engine;
    if (space->id && drain(space))
        return false;
    uint64_t guard = guard_in(space);
    struct task **members = space_group_members(space, &(bool){0});
    FOR_EACH (member, members) {
        struct sigtrap *state = state_of(*member);
        struct remote remote = {.task = *member};
        if (state->ignores_after_exec)
            ignore_again(*member);
        else if (state->is_hidden && guard && space->state != SPACE_LET_GO && !has_handler(*member))
            guard_set_action(&remote, guard, &state->program);
        remote_end(&remote);
    }
    arrfree(members);
    if (breakpoints && breakpoints->filters_changed) {
        breakpoints->filters_changed = false;
        guard_decide_healing(space, breakpoints->guard);
    }
    /* A task that was in vfork at the detach. */
    FOR_EACH (task, space->tasks)
        if (space->state == SPACE_LET_GO && !space->keeps_patches && (*task)->state == TASK_HELD)
            sigtrap_give_back(*task);
    return !deliver_one(space);
}
