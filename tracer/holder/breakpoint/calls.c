#include "tracer/holder/breakpoint/calls.h"

#include <errno.h>

#include "common/containers.h"
#include "tracer/capture/remote_stack.h"
#include "tracer/holder/guard.h"
#include "tracer/linux/proc.h"

/* More than this many can only have been left by exceptions, longjmp or coroutines. */
enum { MOST_OPEN_CALLS = 64, MOST_REPLAYS = 8 };

struct open_call {
    struct cpu_state cpu;
    struct hook hook;
    uint64_t return_address, size, stack;
    bool resizes, watched;
};

struct replay {
    uint64_t address, sp, block;
};

static struct outer_call outer_of(const struct open_call *call)
{
    return (struct outer_call){call->cpu.reg[CPU_SP], call->return_address};
}

/*
 * Whether the call at hand was made from within an open one. On the way it drops the open calls
 * that an exception or longjmp has left: their return address is no longer on the stack, or the
 * same call is beginning again.
 */
static bool is_nested(struct calls *calls, const struct capture *capture)
{
    for (ptrdiff_t i = arrlen(calls->open) - 1; i >= 0; i--) {
        const struct open_call *call = &calls->open[i];
        struct outer_call outer = outer_of(call);
        uint64_t word;
        if (!stack_read(capture->window, outer.sp, &word) || word != outer.return_address ||
            (outer.sp == capture->cpu->reg[CPU_SP] && call->hook.id == capture->hook.id))
            arrdel(calls->open, (size_t)i);
        else if (call->hook.kind == capture->hook.kind && capture_is_inside(capture, outer))
            return true;
    }
    return false;
}

static bool watch_newest(struct calls *calls, const struct task *task)
{
    uint64_t address = 0;
    FOR_EACH (call, calls->open)
        address = call->watched ? call->return_address : address;
    if (address && address != calls->watched)
        guard_note_watch(task->space, ((struct breakpoints *)task->space->engine)->guard);
    if (address != calls->watched && registers_watch(task->tid, address))
        calls->watched = address;
    return address == calls->watched;
}

void calls_enter(struct calls *calls, struct task *task, struct hook hook,
                 const struct registers *registers, const struct cpu_state *cpu)
{
    struct space *space = task->space;
    if (!syscall_resolve(&hook, cpu) ||
        (!hook_allocates(hook) && !cpu_argument(cpu, hook.free_arg)))
        return;
    struct remote_stack stack;
    remote_stack_init(&stack, space->memory);
    struct capture capture = {&space->view,
                              cpu,
                              &stack.window,
                              hook,
                              (uint32_t)task->tid,
                              0,
                              REGISTERS_THREAD_POINTER(registers)};
    bool nested = is_nested(calls, &capture);
    if (!hook_allocates(hook)) {
        capture_free(&capture, &calls->last_free[hook.kind], nested ? EVENT_NESTED : 0, true);
        return;
    }
    struct open_call call = {.cpu = *cpu, .hook = hook};
    if (nested || !stack_read(&stack.window, cpu->reg[CPU_SP], &call.return_address))
        return;
    calls->last_free[hook.kind].address = 0;
    call.size = capture_measure(&capture);
    call.stack = capture_stack(&capture);
    call.resizes = capture_enter(&capture, 0, call.stack);
    if (hook_handles_pools(hook))
        capture_pool_change(&capture, call.stack);
    call.watched = !breakpoints_plant_return(task, call.return_address);
    if (arrlen(calls->open) == MOST_OPEN_CALLS)
        arrdel(calls->open, 0);
    arrput(calls->open, call);
    if (!watch_newest(calls, task) && call.watched) {
        SHARED_ADD(space->view.shared->lost, errno != ESRCH);
        (void)arrpop(calls->open);
    }
}

void calls_return(struct calls *calls, struct task *task, const struct cpu_state *cpu)
{
    const struct space *space = task->space;
    /* Calls of different kinds return together if one has jumped to the other. */
    for (ptrdiff_t i = arrlen(calls->open) - 1; i >= 0; i--) {
        const struct open_call *call = &calls->open[i];
        if (call->return_address != cpu->reg[CPU_PC] ||
            call->cpu.reg[CPU_SP] + CPU_CALL_PUSH != cpu->reg[CPU_SP])
            continue;
        struct capture capture = {&space->view,        &call->cpu, NULL, call->hook,
                                  (uint32_t)task->tid, call->size, 0};
        uint64_t stored = 0;
        if (call->hook.result == RESULT_STORED)
            proc_peek(space->memory, cpu_argument(&call->cpu, 1), &stored, sizeof stored);
        capture_return(&capture, capture_new_block(&capture, cpu->reg[CPU_RESULT], stored),
                       call->resizes, true, call->stack);
        arrdel(calls->open, (size_t)i);
    }
    watch_newest(calls, task);
}

void calls_abandon(struct calls *calls)
{
    for (ptrdiff_t i = arrlen(calls->open) - 1; i >= 0; i--)
        if (calls->open[i].hook.kind == KIND_HEAP)
            arrdel(calls->open, (size_t)i);
}

static struct replay replay_of(const struct breakpoint *breakpoint, const struct cpu_state *cpu)
{
    uint64_t block = breakpoint->hook.free_arg ? cpu_argument(cpu, breakpoint->hook.free_arg) : 0;
    return (struct replay){breakpoint->address, cpu->reg[CPU_SP], block};
}

void calls_expect_replay(struct calls *calls, const struct breakpoint *breakpoint,
                         const struct cpu_state *cpu)
{
    /* A return, or a call that allocates, does no harm when it is seen twice. */
    if (!breakpoint->is_entry || hook_allocates(breakpoint->hook) ||
        breakpoint->hook.role > ROLE_LOADER)
        return;
    if (arrlen(calls->replays) == MOST_REPLAYS)
        arrdel(calls->replays, 0);
    arrput(calls->replays, replay_of(breakpoint, cpu));
}

bool calls_is_replay(struct calls *calls, const struct breakpoint *breakpoint,
                     const struct cpu_state *cpu)
{
    struct replay now = replay_of(breakpoint, cpu);
    for (size_t i = 0; i < arrlenu(calls->replays); i++) {
        if (memcmp(&calls->replays[i], &now, sizeof now) == 0) {
            arrdel(calls->replays, i);
            return true;
        }
    }
    return false;
}

void calls_stop_watching(struct calls *calls, const struct task *task)
{
    arrfree(calls->open);
    watch_newest(calls, task);
}

void calls_destroy(struct calls *calls)
{
    arrfree(calls->open);
    arrfree(calls->replays);
}
