#include "tracer/holder/breakpoint/signal_calls.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>

#include "common/containers.h"
#include "tracer/holder/breakpoint/sigtrap.h"
#include "tracer/holder/breakpoint/thread.h"
#include "tracer/holder/guard.h"
#include "tracer/holder/task.h"

/* Both calls take what to change, the new value, the place for the old one, and a mask's size. */
struct signal_call {
    struct task *task;
    struct sigtrap *state;
    uint64_t what, new, old;
    struct registers after; /* a call that has succeeded */
};

static bool change_mask(struct signal_call *call)
{
    struct task *task = call->task;
    int memory = task->space->memory;
    uint64_t real, set = 0;
    if (!task_get_mask(task, &real) ||
        (call->new && !proc_peek(memory, call->new, &set, sizeof set)))
        return false;
    uint64_t before = sigtrap_program_mask(task, real), mask = before;
    if (call->new && !signal_mask_apply(&mask, call->what, set))
        return false;
    call->state->mask = mask;
    bool would_block = set & mask & TRAP, would_show = call->old && before != real;
    if (real & TRAP || (!would_block && !would_show))
        return false;
    if ((call->old && !proc_poke(memory, call->old, &before, sizeof before)) ||
        !remote_set_state(task, &call->after, mask & ~TRAP)) {
        call->state->really_blocked = would_block;
        return false;
    }
    /* The kernel may have chosen this thread for a signal that it now blocks. The real call would
     * wake another thread for it, and so does a hold. */
    if (arrlen(task->space->tasks) > 1 && task_shared_pending(task) & mask & ~before)
        task->space->wants |= WANT_ENGINE;
    return true;
}

static uint64_t guard_of(const struct task *task)
{
    return ((const struct breakpoints *)task->space->engine)->guard;
}

static bool change_trap_action(struct signal_call *call, const struct signal_action *action)
{
    struct task *task = call->task;
    struct program_signals program = call->state->program;
    if (call->old && !proc_poke(task->space->memory, call->old, &program.trap, sizeof program.trap))
        return false;
    if (action) {
        program.trap = *action;
        sigtrap_set_program(task, &program);
        /* If a seccomp filter keeps us from the call, only the action's flags stay as they were. */
        struct remote remote = {.task = task};
        remote_begin_ending_with(&remote, &call->after);
        guard_set_action(&remote, guard_of(task), &program);
        remote_end(&remote);
    }
    return registers_set(task->tid, &call->after);
}

/* Returns the result, or ESRCH if the call was not made. */
static long call_without_trap(struct signal_call *call, const struct signal_action *action)
{
    struct remote remote = {.task = call->task};
    struct signal_action told = action ? *action : (struct signal_action){0};
    told.mask &= ~TRAP;
    long result = -ESRCH;
    if (remote_begin_ending_with(&remote, &call->after)) {
        result = REMOTE_CALL(&remote, SYS_rt_sigaction, call->what,
                             action ? remote_put(&remote, &told, sizeof told) : 0, call->old,
                             sizeof told.mask);
        REGISTERS_RESULT(&remote.saved) = REGISTERS_RESULT(&call->after) = (uint64_t)result;
    }
    remote_end(&remote);
    return result;
}

static bool change_other_action(struct signal_call *call, const struct signal_action *action)
{
    struct task *task = call->task;
    struct program_signals program = call->state->program;
    uint64_t bit = SIGNAL_BIT(call->what);
    bool would_block = action && action->handler > HANDLER_IGNORE && action->mask & TRAP;
    bool would_show = call->old && program.blocking_trap & bit;
    long result = would_block || would_show ? call_without_trap(call, action) : -ESRCH;

    uint64_t old_mask, old_mask_at = call->old + offsetof(struct signal_action, mask);
    if (would_show && result == 0 &&
        proc_peek(task->space->memory, old_mask_at, &old_mask, sizeof old_mask))
        proc_poke(task->space->memory, old_mask_at, &(uint64_t){old_mask | TRAP}, sizeof old_mask);
    if (action)
        program.blocking_trap = (program.blocking_trap & ~bit) | (would_block && !result ? bit : 0);
    if (program.blocking_trap != call->state->program.blocking_trap) {
        sigtrap_set_program(task, &program);
        guard_note_signals(task, guard_of(task), &program);
    }
    return result != -ESRCH;
}

static bool change_action(struct signal_call *call)
{
    struct signal_action action;
    if (call->what < 1 || call->what >= NSIG ||
        (call->new && !proc_peek(call->task->space->memory, call->new, &action, sizeof action)))
        return false;
    return (call->what == SIGTRAP ? change_trap_action
                                  : change_other_action)(call, call->new ? &action : NULL);
}

bool signal_calls_make(struct task *task, struct registers *registers)
{
    struct signal_call call = {.task = task,
                               .state = &trapped_thread(task)->sigtrap,
                               .what = (uint32_t)registers_syscall_argument(registers, 1),
                               .new = registers_syscall_argument(registers, 2),
                               .old = registers_syscall_argument(registers, 3),
                               .after = *registers};
    REGISTERS_PC(&call.after) += CPU_SYSCALL_SIZE;
    REGISTERS_RESULT(&call.after) = 0;
    uint64_t number = registers_next_syscall(registers);
    bool made = call.state->is_hidden &&
                registers_syscall_argument(registers, 4) == sizeof(uint64_t) &&
                ((number == SYS_rt_sigprocmask && change_mask(&call)) ||
                 (number == SYS_rt_sigaction && change_action(&call)));
    if (made)
        *registers = call.after;
    return made;
}

bool signal_calls_refuse_clone(struct task *task, struct registers *registers)
{
    uint64_t flags;
    if (!proc_peek(task->space->memory, registers_syscall_argument(registers, 1), &flags,
                   sizeof flags) ||
        !guard_refuses_clone(flags) || !guard_may_use_clone(task))
        return false;
    REGISTERS_PC(registers) += CPU_NUMBERED_CALL_SIZE;
    REGISTERS_RESULT(registers) = (uint64_t)-EINVAL;
    registers_set(task->tid, registers);
    return true;
}
