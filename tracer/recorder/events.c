#include "tracer/recorder/events.h"

#include <sched.h>
#include <sys/eventfd.h>

#include "common/clock.h"
#include "common/containers.h"
#include "tracer/recorder/pool_events.h"
#include "tracer/recorder/python/events.h"
#include "tracer/recorder/python/redirections.h"

enum { LOOK_AHEAD = 12, EVENTS_BETWEEN_REQUESTS = 128 };
#define NEXT_REQUEST_PATIENCE (300 * MICROSECOND)
#define LONGEST_RUN (2 * MILLISECOND)

static void note_thread(struct process *process, const struct event *event)
{
    struct thread *thread = thread_table_get(&process->threads, (pid_t)event->tid);
    thread_table_set_name(&process->threads, thread, event->thread.name);
    if (event->op == OP_THREAD_END) {
        accounts_end_thread(&process->accounts, &thread->ledger);
        thread_table_remove(&process->threads, thread);
    }
}

static __attribute__((noinline)) void handle_rare(struct process *process,
                                                  const struct event *event)
{
    switch (event->op) {
    case OP_PART:
        sent_stacks_add_part(&process->sent_stacks, event);
        break;
    case OP_FRAMES:
        sent_stacks_add_frames(&process->sent_stacks, event);
        break;
    case OP_STACK:
        sent_stacks_add(&process->sent_stacks, &process->unwinder, event);
        break;
    case OP_PYTHON:
        python_events_add_stack(process, event);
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

static inline void find_stack(struct process *process, enum kind kind, uint64_t hash,
                              struct ledger_call *call)
{
    if (hash == STACK_NONE)
        return;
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
        .by_wrapper = hook->may_wrap,
        .most_header = hook->most_header,
        .not_temporary = event->flags & EVENT_NOT_TEMPORARY};
    if (kind_is_sampled(recorder->ledgers.sample_bytes, hook->kind) &&
        (event->op == OP_ALLOC || event->op == OP_RESIZED))
        call.scale = event_take_scale(&event->call);
    find_stack(process, hook->kind, event->call.stack, &call);
    struct ledger *ledger = &accounts->ledgers[hook->kind];
    int64_t counts = event->op >= OP_IN_POOL ? pool_events_apply(ledger, hook, thread, &call, event)
                                             : apply(ledger, &call, event);
    if (event->op == OP_ALLOC || event->op == OP_RESIZED)
        pool_events_note_block(ledger, hook, thread, event->call.address);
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
    } else if (ahead->op == OP_STACK) {
        sent_stacks_prefetch(&process->sent_stacks, ahead->stack.hash);
    }
}

/* Slots that are handed out later are left alone: writers are still using their cache lines. */
static uint64_t count_unread(const struct receiver *receiver)
{
    return receive_backlog(receiver) + arrlenu(receiver->holes);
}

/* Reads up to `most` of the `unread` events, and returns how many are left to read. */
static uint64_t read_some(struct process *process, uint64_t unread, uint64_t most, bool patient)
{
    for (; unread && most; unread--, most--) {
        if (unread > LOOK_AHEAD)
            look_ahead(process);
        struct event event;
        if (!receive(&process->receiver, patient, &event))
            return 0;
        if (event_is_call(&event))
            handle_call(process, &event);
        else
            handle_rare(process, &event);
    }
    return unread;
}

static uint64_t answer(void *context, const struct request *request)
{
    struct process *process = context;
    switch (request->type) {
    case REQUEST_STACK:
        return sent_stacks_name(&process->sent_stacks,
                                unwinder_unwind(&process->unwinder, &request->cpu, true));
    case REQUEST_RULES:
        unwinder_unwind(&process->unwinder, &request->cpu, false);
        break;
    case REQUEST_LIBRARIES:
        /* Stacks that were sent before the change must be read by the libraries of their time. */
        read_some(process, count_unread(&process->receiver), UINT64_MAX, false);
        if (plan_note_loader(&process->plan))
            SHARED_STORE(process->receiver.view.shared->installing, 1);
        break;
    case REQUEST_PYTHON_CODE:
        python_publish_code(&process->python, request->address);
        break;
    case REQUEST_PYTHON_TABLES:
        redirections_renew(process->python.redirections, process->modules.memory,
                           &process->python.shared->python);
        break;
    default:
        break;
    }
    return 1;
}

/*
 * Requests come in runs, as a program enters new code. To be woken for each would take several
 * times as long as to answer it, so we stay awake for a moment after one.
 */
static void answer_run_of_requests(struct process *process)
{
    struct receiver *receiver = &process->receiver;
    SHARED_STORE(receiver->view.shared->asleep, 0);
    int64_t now = clock_now(), end = now + LONGEST_RUN, answered = now;
    while (now - answered < NEXT_REQUEST_PATIENCE && now < end && !process->plan.wants_rescan) {
        bool is_asked = receive_is_asked(receiver);
        if (is_asked)
            receive_requests(receiver, answer, process);
        else
            sched_yield();
        now = clock_now();
        answered = is_asked ? now : answered;
    }
    /* Nobody rings while `asleep` is clear, so the main loop must come round once more. */
    eventfd_write(process->recorder->wake_fd, 1);
}

void events_read(struct process *process, uint64_t most, bool patient)
{
    struct receiver *receiver = &process->receiver;
    uint64_t unread = count_unread(receiver);
    if (!unread && !receive_is_asked(receiver))
        return;
    recorder_now(process->recorder);
    unread = unread < most ? unread : most;
    bool is_behind = unread == most, was_asked = false;
    do {
        unread = read_some(process, unread, EVENTS_BETWEEN_REQUESTS, patient);
        if (receive_is_asked(receiver)) {
            receive_requests(receiver, answer, process);
            was_asked = true;
        }
    } while (unread);
    receive_done(receiver);
    if (was_asked && patient && !is_behind && !process->recorder->options->unattended)
        answer_run_of_requests(process);
}
