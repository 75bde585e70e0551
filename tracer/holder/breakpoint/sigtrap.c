#include "tracer/holder/breakpoint/sigtrap.h"

#include <signal.h>
#include <sys/syscall.h>

#include "common/containers.h"
#include "tracer/holder/breakpoint/thread.h"
#include "tracer/holder/task.h"
#include "tracer/linux/proc.h"

#define TRAP SIGNAL_BIT(SIGTRAP)
/* The standard signals that a mask can hold, whatever libc and our trap have done to it. */
#define OTHERS ((SIGNAL_BIT(32) - 1) & ~(TRAP | SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP)))

enum { DEFAULT, IGNORE };

static struct sigtrap *state_of(struct task *task)
{
    return &trapped_thread(task)->sigtrap;
}

static void remember_handler(struct task *task, uint64_t handler, bool resets)
{
    FOR_EACH (other, task->space->tasks) {
        if ((*other)->tgid == task->tgid) {
            state_of(*other)->handler = handler;
            state_of(*other)->resets_handler = resets;
        }
    }
}

void sigtrap_inherit(struct task *task, struct task *parent, bool executed)
{
    const struct sigtrap *old = state_of(parent);
    /* libc starts a thread with every signal blocked, then sets its parent's mask by a bare call.
     */
    *state_of(task) =
        (struct sigtrap){.handler = executed && old->handler != IGNORE ? DEFAULT : old->handler,
                         .mask = old->mask,
                         .mask_known = old->mask_known && !executed};
}

void sigtrap_begin_task(struct task *task)
{
    struct sigtrap *state = state_of(task);
    if (!state->mask_known)
        state->mask_known = task_get_mask(task, &state->mask);
}

bool sigtrap_is_in_use(struct task *task)
{
    return state_of(task)->handler != DEFAULT || state_of(task)->mask & TRAP;
}

bool sigtrap_was_blocked(struct task *task, uint64_t *mask)
{
    uint64_t known = state_of(task)->mask;
    *mask = 0;
    task_get_mask(task, mask);
    /* The trap has unblocked SIGTRAP, so the other signals have to tell. If they differ from the
     * known mask, either a signal handler has added to it, or libc has blocked them all. */
    bool blocked = ((known ^ *mask) & OTHERS) == 0
                       ? known & TRAP
                       : (known & TRAP && !(known & OTHERS & ~*mask)) || (*mask & OTHERS) == OTHERS;
    /* The guess is wrong if the handler is intact, since a blocked trap would have reset it. */
    struct proc_status status;
    if (blocked && state_of(task)->handler > IGNORE && proc_status(task->tid, &status) &&
        status.caught & TRAP) {
        state_of(task)->mask = *mask;
        return false;
    }
    *mask |= blocked ? TRAP : 0;
    return blocked;
}

void sigtrap_undo_trap(struct task *task, bool blocked, uint64_t mask)
{
    uint64_t handler = state_of(task)->handler;
    if (blocked)
        task_set_mask(task, mask);
    /* With one thread a hold costs little, so the handler is put back at once. */
    if (arrlen(task->space->tasks) == 1 && (handler == IGNORE || (blocked && handler != DEFAULT)))
        task->space->wants |= WANT_ENGINE;
}

void sigtrap_on_sigmask(struct task *task, const struct cpu_state *cpu, uint64_t mask)
{
    int how = (int)cpu_argument(cpu, 1);
    uint64_t set;
    if (cpu_argument(cpu, 2) &&
        proc_peek(task->space->memory, cpu_argument(cpu, 2), &set, sizeof set))
        state_of(task)->mask = how == SIG_BLOCK     ? mask | set
                               : how == SIG_UNBLOCK ? mask & ~set
                               : how == SIG_SETMASK ? set
                                                    : mask;
}

void sigtrap_on_sigaction(struct task *task, const struct cpu_state *cpu)
{
    struct sigtrap *state = state_of(task);
    if ((int)cpu_argument(cpu, 1) != SIGTRAP)
        return;
    state->has_next_handler =
        cpu_argument(cpu, 2) && proc_peek(task->space->memory, cpu_argument(cpu, 2),
                                          &state->next_handler, sizeof state->next_handler);
    /* sigaction returns the old handler, so that has to be put back before the call goes on. */
    if (state->handler != DEFAULT) {
        task->space->wants |= WANT_ENGINE;
    } else if (state->has_next_handler) {
        remember_handler(task, state->next_handler, false);
        state->has_next_handler = false;
    }
}

int sigtrap_deliver(struct task *task, int code)
{
    struct sigtrap *state = state_of(task);
    uint64_t mask;
    if (state->own_trap == OWN_TRAP_CLEARED) {
        state->own_trap = OWN_TRAP_NONE;
        if (state->resets_handler)
            remember_handler(task, DEFAULT, false);
    } else if (state->handler == IGNORE && code <= 0) {
        return 0;
    } else if (state->handler > IGNORE && task_get_mask(task, &mask)) {
        /* The kernel queues a signal again if it is blocked when we pass it on. */
        task_set_mask(task, mask | TRAP);
        state->own_trap = mask & TRAP ? OWN_TRAP_AWAITED : OWN_TRAP_PUT_OFF;
        task->space->wants |= WANT_ENGINE;
    }
    return SIGTRAP;
}

static bool is_pending(const struct task *task, uint32_t queue)
{
    siginfo_t pending[32];
    struct __ptrace_peeksiginfo_args range = {.flags = queue, .nr = COUNT_OF(pending)};
    for (long count; (count = ptrace(PTRACE_PEEKSIGINFO, task->tid, &range, pending)) > 0;) {
        for (long i = 0; i < count; i++)
            if (pending[i].si_signo == SIGTRAP)
                return true;
        range.off += (uint64_t)count;
    }
    return false;
}

/* A trap may be queued behind the stop that we asked for, and would kill a detached thread. */
static bool drain(struct space *space)
{
    bool any = false;
    FOR_EACH (each, space->tasks) {
        struct task *task = *each;
        uint64_t mask;
        if (task->state == TASK_HELD && is_pending(task, 0) && task_get_mask(task, &mask) &&
            !(mask & TRAP)) {
            task_take_signal(task);
            any = true;
        }
    }
    return any;
}

/* Learns the handler if it is intact, and puts it back if not. The rest of the action is kept. */
static void repair(struct task *task)
{
    struct proc_status status;
    uint64_t handler = state_of(task)->handler;
    if (!proc_status(task->tid, &status) ||
        (handler == DEFAULT && !((status.caught | status.ignored) & TRAP)))
        return;
    if (status.ignored & TRAP) {
        remember_handler(task, IGNORE, false);
        return;
    }
    struct {
        uint64_t handler, flags, restorer, mask;
    } action = {0};
    struct remote remote = {.task = task};
    uint64_t address = remote_put(&remote, &action, sizeof action);
    if (REMOTE_CALL(&remote, SYS_rt_sigaction, SIGTRAP, 0, address, sizeof action.mask) == 0 &&
        proc_peek(task->space->memory, address, &action, sizeof action)) {
        if (action.handler == DEFAULT) {
            action.handler = handler;
            REMOTE_CALL(&remote, SYS_rt_sigaction, SIGTRAP,
                        remote_put(&remote, &action, sizeof action), 0, sizeof action.mask);
        }
        remember_handler(task, action.handler, action.flags & SA_RESETHAND);
    }
    remote_end(&remote);
}

static void repair_each_group(struct space *space)
{
    pid_t *repaired = NULL;
    FOR_EACH (task, space->tasks) {
        bool done = (*task)->state != TASK_HELD;
        FOR_EACH (tgid, repaired)
            done |= *tgid == (*task)->tgid;
        if (done)
            continue;
        repair(*task);
        arrput(repaired, (*task)->tgid);
    }
    arrfree(repaired);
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
            (is_pending(task, 0) || is_pending(task, PTRACE_PEEKSIGINFO_SHARED))) {
            state->own_trap = OWN_TRAP_CLEARED;
            task_take_signal(task);
            return true;
        }
    }
    return false;
}

bool sigtrap_settle(struct space *space)
{
    if (space->id && drain(space))
        return false;
    repair_each_group(space);
    if (deliver_one(space))
        return false;
    FOR_EACH (task, space->tasks) {
        struct sigtrap *state = state_of(*task);
        /* Before a detach there is nothing more to keep up with. */
        if (state->has_next_handler && !(space->wants & WANT_DETACH))
            remember_handler(*task, state->next_handler, false);
        state->has_next_handler = false;
    }
    return true;
}
