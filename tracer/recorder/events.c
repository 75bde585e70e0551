#include "tracer/recorder/events.h"

#include "common/containers.h"
#include "tracer/recorder/python/events.h"

enum { LOOK_AHEAD = 12 };

static void unwind(struct process *process, const struct event *event, bool waits)
{
    uint64_t *registers = sent_stacks_take_list(&process->sent_stacks, event->unwind.registers);
    uint32_t stack = 0;
    if (waits && arrlen(registers) >= CPU_REGISTERS) {
        struct cpu_state cpu;
        memcpy(cpu.reg, registers, sizeof cpu.reg);
        stack = unwinder_unwind(&process->unwinder, &cpu, event->unwind_kind < KIND_COUNT);
    }
    if (event->unwind_kind < KIND_COUNT) {
        struct thread *thread = thread_table_get(&process->threads, (pid_t)event->tid);
        (process->unwinder.drafts ? thread->drafts : thread->unwound)[event->unwind_kind] = stack;
    }
    arrfree(registers);
}

static void note_thread(struct process *process, const struct event *event)
{
    struct thread *thread = thread_table_get(&process->threads, (pid_t)event->tid);
    thread_table_set_name(&process->threads, thread, event->thread.name);
    if (event->op == OP_THREAD_END) {
        accounts_end_thread(&process->accounts, &thread->ledger);
        thread_table_remove(&process->threads, thread);
    }
}

/* `waits` says whether the sender of a request is still waiting for the answer. */
static __attribute__((noinline)) void handle_rare(struct process *process,
                                                  const struct event *event, bool waits)
{
    switch (event->op) {
    case OP_PART:
        sent_stacks_add_part(&process->sent_stacks, event);
        break;
    case OP_STACK:
        sent_stacks_add(&process->sent_stacks, &process->unwinder, event);
        break;
    case OP_UNWIND:
        unwind(process, event, waits);
        receive_done(&process->receiver);
        break;
    case OP_LOADER:
        if (plan_note_loader(&process->plan))
            SHARED_STORE(process->receiver.view.shared->installing, 1);
        receive_done(&process->receiver);
        break;
    case OP_PYTHON:
        python_events_handle(process, event, waits);
        break;
    case OP_THREAD_START:
    case OP_THREAD_END:
        note_thread(process, event);
        break;
    case OP_PROBE_FRAME:
        rules_add_probe_frame(&process->unwinder.rules, event->probe_frame.return_address,
                              (int32_t)event->probe_frame.size);
        break;
    default:
        break;
    }
}

static inline void find_stack(struct process *process, const struct thread *thread, enum kind kind,
                              uint64_t hash, struct ledger_call *call)
{
    if (hash < STACK_LEAST_HASH) {
        call->stack = hash == STACK_UNWOUND ? thread->unwound[kind] : 0;
        return;
    }
    struct sent_stack *stack = sent_stacks_find(&process->sent_stacks, hash);
    call->stack = stack ? stack->id : 0;
    call->cached_site = stack && kind == KIND_HEAP ? &stack->heap_site : NULL;
}

/* Returns whether the call made or freed a block. */
static inline bool apply(struct ledger *ledger, const struct ledger_call *call,
                         const struct event *event)
{
    if (event->op == OP_ALLOC) {
        ledger_alloc(ledger, call, event->call.address, event->call.size);
        return true;
    }
    if (event->op == OP_FREE) {
        ledger_free(ledger, call, event->call.address, event->call.size);
        return !call->nested;
    }
    if (event->op == OP_RESIZE) {
        ledger_resize_begin(ledger, call, event->call.address, event->call.size);
        return false;
    }
    if (event->op == OP_BREAK) {
        if (ledger_kind(ledger) == KIND_MMAP)
            ledger_set_break(ledger, call, event->call.address, event->call.old_break);
        return event->call.address != event->call.old_break;
    }
    ledger_resize_end(ledger, call, event->op != OP_RESIZE_FAILED,
                      event->op == OP_RESIZED ? event->call.address : 0, event->call.size);
    return event->op != OP_RESIZE_FAILED;
}

static inline void handle_call(struct process *process, struct event *event)
{
    struct recorder *recorder = process->recorder;
    if (event->hook >= arrlen(process->hooks.all) || recorder->discards)
        return;
    struct process_hook *hook = &process->hooks.all[event->hook];
    struct thread *thread = thread_table_get(&process->threads, (pid_t)event->tid);
    struct accounts *accounts = &process->accounts;
    struct ledger_call call = {
        .thread = &thread->ledger,
        .time = accounts_advance(accounts, recorder_time_of(recorder, event->call.ticks)),
        .api = hook->api,
        .nested = event->flags & EVENT_NESTED ||
                  (event->op == OP_FREE && hook_is_own_call(hook, event->call.return_address)),
        .not_temporary = event->flags & EVENT_NOT_TEMPORARY};
    if (kind_is_sampled(recorder->ledgers.sample_bytes, hook->kind) &&
        (event->op == OP_ALLOC || event->op == OP_RESIZED))
        call.scale = event_take_scale(&event->call);
    find_stack(process, thread, hook->kind, event->call.stack, &call);
    bool counts = apply(&accounts->ledgers[hook->kind], &call, event);
    hook->calls += counts;
    recorder->events += counts;
    accounts_note_event(accounts);
}

/* Begins to fetch from memory what a later event will need, and the slots after that one. */
static inline void look_ahead(struct process *process)
{
    const struct event *ahead = receive_peek(&process->receiver, LOOK_AHEAD);
    __builtin_prefetch(receive_peek(&process->receiver, LOOK_AHEAD * 4), 0, 0);
    if (event_is_call(ahead)) {
        ledger_prefetch(&process->accounts.ledgers[KIND_HEAP], ahead->call.address);
        sent_stacks_prefetch(&process->sent_stacks, ahead->call.stack);
    }
}

void events_read(struct process *process, uint64_t most, bool patient)
{
    struct receiver *receiver = &process->receiver;
    /* Slots that are handed out later are left alone: writers are still using their cache lines. */
    uint64_t backlog = receive_backlog(receiver) + arrlenu(receiver->holes);
    if (!backlog)
        return;
    recorder_now(process->recorder);
    struct event event;
    for (uint64_t left = backlog < most ? backlog : most; left; left--) {
        if (left > LOOK_AHEAD)
            look_ahead(process);
        enum received received = receive(receiver, patient, &event);
        if (received == RECEIVED_NOTHING)
            break;
        if (event_is_call(&event))
            handle_call(process, &event);
        else
            handle_rare(process, &event, received == RECEIVED_EVENT);
    }
    receive_done(receiver);
}
