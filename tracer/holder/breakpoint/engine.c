/* The breakpoint engine: an int3 on each entry, and on each address that a call returns to. */
#include "tracer/holder/engine.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tracer/holder/breakpoint/signal_calls.h"
#include "tracer/holder/breakpoint/sigtrap.h"
#include "tracer/holder/breakpoint/thread.h"
#include "tracer/holder/guard.h"
#include "tracer/holder/install.h"
#include "tracer/holder/task.h"
#include "tracer/holder/wait.h"

static bool open_space(struct space *space, struct remote *remote, struct channel_memory *memory,
                       struct error *error)
{
    uint64_t guard = guard_map(space, remote, error);
    remote_end(remote);
    if (!guard)
        return false;
    space->engine = breakpoints_new(guard);
    if (!sigtrap_hide(space, error))
        return false;
    memory->fd = memfd_create("alloctrace", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (!channel_create(&space->view, memory, space->holder->options, error))
        return false;
    space->view.walks = aligned_alloc(_Alignof(struct last_walks), sizeof(struct last_walks));
    if (space->view.walks)
        memset(space->view.walks->walks, 0, sizeof space->view.walks->walks);
    return space->view.walks || FAIL(error, "the holder is out of memory");
}

static void close_space(struct space *space)
{
    breakpoints_free(space->engine);
    free(space->view.walks);
    space->view.walks = NULL;
    space->engine = NULL;
}

static bool hook(struct space *space, struct remote *remote, const struct hooked_function *function,
                 struct error *error)
{
    struct breakpoint *breakpoint = breakpoints_prepare(space, remote, function->address, error);
    if (breakpoint) {
        breakpoint->is_entry = true;
        breakpoint->hook = function->hook;
    }
    return breakpoint;
}

static void end_task(struct task *task)
{
    if (task->engine)
        calls_destroy(&trapped_thread(task)->calls);
    free(task->engine);
}

static void at_entry(struct task *task, struct hook hook, const struct registers *registers,
                     const struct cpu_state *cpu)
{
    struct calls *calls = &trapped_thread(task)->calls;
    switch ((enum hook_role)hook.role) {
    case ROLE_ALLOCATOR:
        calls_enter(calls, task, hook, registers, cpu);
        break;
    case ROLE_LOADER:
        install_again(task, true);
        break;
    case ROLE_THROW:
        calls_abandon(calls);
        break;
    case ROLE_PYTHON_CODE:
        python_forget_code(&task->space->view.shared->python, cpu_argument(cpu, 1));
        break;
    case ROLE_PROTECT:     /* hooked for probes only */
    case ROLE_SIGNAL_CALL: /* see at_signal_call for these two */
    case ROLE_CLONE_CALL:
        break;
    }
}

static void move_to(const struct task *task, struct registers *registers, uint64_t pc)
{
    struct registers before = *registers;
    REGISTERS_PC(registers) = pc;
    registers_update(task->tid, &before, registers);
}

static bool is_signal_call(const struct breakpoint *breakpoint)
{
    return breakpoint->is_entry &&
           (breakpoint->hook.role == ROLE_SIGNAL_CALL || breakpoint->hook.role == ROLE_CLONE_CALL);
}

/* The guard would not know the trap for ours once the thread is past the call. */
static void at_signal_call(struct task *task, const struct breakpoint *breakpoint,
                           struct registers *registers)
{
    wait_drop_signal(task);
    bool made = breakpoint->hook.role == ROLE_CLONE_CALL
                    ? signal_calls_refuse_clone(task, registers)
                    : signal_calls_make(task, registers);
    if (!made)
        move_to(task, registers, breakpoint->copy);
}

/* `breakpoint` is NULL at a watched address. */
static void at_breakpoint(struct task *task, const struct breakpoint *breakpoint,
                          struct registers *registers)
{
    struct calls *calls = &trapped_thread(task)->calls;
    struct cpu_state cpu = registers_state(registers);
    if (breakpoint)
        cpu.reg[CPU_PC] = breakpoint->address;
    if (breakpoint != trapped_thread(task)->sent_back_to)
        trapped_thread(task)->sent_back_to = NULL;
    calls_return(calls, task, &cpu);
    if (breakpoint && is_signal_call(breakpoint))
        at_signal_call(task, breakpoint, registers);
    else if (breakpoint && breakpoint->is_entry && !calls_is_replay(calls, breakpoint, &cpu))
        at_entry(task, breakpoint->hook, registers, &cpu);
}

static int signal_code(const struct task *task)
{
    siginfo_t info = {0};
    ptrace(PTRACE_GETSIGINFO, task->tid, NULL, &info);
    return info.si_code;
}

/* Returns false if the trap was none of ours. */
static bool take_trap(struct task *task, struct registers *registers)
{
    const struct trapped_thread *thread = trapped_thread(task);
    uint64_t pc = REGISTERS_PC(registers);
    bool watched = pc == thread->calls.watched && signal_code(task) == TRAP_HWBKPT;
    const struct breakpoint *breakpoint =
        watched ? NULL : breakpoints_find(task->space, pc - CPU_TRAP_ADVANCE);
    if ((!breakpoint && !watched) || thread->sigtrap.own_trap == OWN_TRAP_CLEARED)
        return false;
    /* The kernel queues one SIGTRAP at most, so ours merges with one that the target has pending.
     */
    bool merged = breakpoint && sigtrap_is_in_use(task) && signal_code(task) != SI_KERNEL;
    if (merged && !thread->sigtrap.really_blocked) {
        if (breakpoint->moved.original_size > CPU_TRAP_ADVANCE)
            move_to(task, registers, breakpoint->address);
        return false;
    }
    /* This comes first, so that the thread can go on from any later moment at which we die. */
    if (breakpoint)
        move_to(task, registers,
                is_signal_call(breakpoint) ? breakpoint->address : breakpoint->copy);
    bool traps_again = breakpoint && breakpoint->is_entry && hook_allocates(breakpoint->hook);
    if (sigtrap_after_trap(task, merged, traps_again))
        at_breakpoint(task, breakpoint, registers);
    return true;
}

/*
 * Moves a thread out of a copied instruction before it takes a signal. The handler should see the
 * target's own code, and may return after ours is gone.
 */
static void leave_copy(struct task *task, int signal, struct registers *registers)
{
    struct trapped_thread *thread = trapped_thread(task);
    struct registers moved = *registers;
    const struct breakpoint *again = breakpoints_vacate(task->space, &moved);
    /* If signals come faster than traps are served, a thread sent back each time never gets on. */
    bool is_fault = signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE;
    if (again && again == thread->sent_back_to && !is_fault)
        return;
    registers_update(task->tid, registers, &moved);
    *registers = moved;
    struct cpu_state cpu = registers_state(registers);
    if (again) {
        thread->sent_back_to = again;
        calls_expect_replay(&thread->calls, again, &cpu);
    }
}

static int on_signal(struct task *task, int signal, struct registers *registers)
{
    if (signal == SIGTRAP && take_trap(task, registers))
        return 0;
    leave_copy(task, signal, registers);
    return signal == SIGTRAP ? sigtrap_deliver(task, signal_code(task)) : signal;
}

static void vacate(struct task *task)
{
    struct registers registers;
    sigtrap_give_back(task);
    if (!task->space->engine || !registers_get(task->tid, &registers))
        return;
    breakpoints_vacate(task->space, &registers);
    registers_set(task->tid, &registers);
    calls_stop_watching(&trapped_thread(task)->calls, task);
}

const struct engine breakpoint_engine = {
    .stops_often = true,
    .open = open_space,
    .close = close_space,
    .hook = hook,
    .unload = breakpoints_unload,
    .commit = breakpoints_plant_entries,
    .inherit = sigtrap_inherit,
    .begin_task = sigtrap_begin_task,
    .end_task = end_task,
    .on_signal = on_signal,
    .check = sigtrap_check,
    .settle = sigtrap_settle,
    .vacate = vacate,
};
