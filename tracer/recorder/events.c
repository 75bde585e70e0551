#include "tracer/recorder/events.h"

#include "common/containers.h"
#include "tracer/recorder/hooks/plan.h"

enum {
    LOOK_AHEAD = 12,
    USUAL_LIST_WORDS = 120,
    MOST_LISTS = 1 << 16,
    STACKS_KEPT_OVER_UNLOADS = 1 << 16
};

struct list_entry {
    uint64_t name;
    uint64_t *words; /* an stb_ds array */
};

struct stack_entry {
    uint64_t hash;
    uint32_t id;
    uint32_t heap_site; /* for the ledger to fill in */
};

static void drop_lists(struct process *process)
{
    uint64_t cursor = 0;
    for (struct list_entry *list; (list = hash_next(&process->lists, sizeof *list, &cursor));)
        arrfree(list->words);
    hash_clear(&process->lists);
}

/* Two threads may send the same list at once. They send the same words, each in order. */
static void add_to_list(struct process *process, const struct event *event)
{
    uint64_t name = event->part.list;
    int offset = event->part_index * EVENT_PART_WORDS;
    if (!name || offset >= CHANNEL_MOST_DEPTH)
        return;
    if (offset == 0 && hash_count(&process->lists) >= MOST_LISTS)
        drop_lists(process);
    struct list_entry *list = offset ? hash_find(&process->lists, sizeof *list, name)
                                     : hash_get(&process->lists, sizeof *list, name);
    if (list && arrlen(list->words) == offset) {
        if (!list->words)
            arrsetcap(list->words, USUAL_LIST_WORDS);
        memcpy(arraddnptr(list->words, EVENT_PART_WORDS), event->part.words,
               sizeof event->part.words);
    }
}

/* The caller frees the array. */
static uint64_t *take_list(struct process *process, uint64_t name)
{
    struct list_entry *list = hash_find(&process->lists, sizeof *list, name);
    uint64_t *words = list ? list->words : NULL;
    if (list)
        hash_remove(&process->lists, sizeof *list, list);
    return words;
}

/* Writers look hashes up in a cache, which has to stay roomy. What growth misplaces is sent again.
 */
static void make_room_for_stack(struct process *process)
{
    struct channel *shared = process->receiver.view.shared;
    uint64_t seed = SHARED_LOAD(shared->seed);
    if (seed != process->stack_seed && process->known_count > STACKS_KEPT_OVER_UNLOADS) {
        hash_clear(&process->older_stack_ids);
        process->older_stack_ids = process->stack_ids;
        process->stack_ids = (struct hash_table){0};
        process->known_count = 0;
    }
    process->stack_seed = seed;
    if (++process->known_count > process->known_mask / 8) {
        process->known_mask = (process->known_mask << 2 | 3) & (CHANNEL_KNOWN_STACKS - 1);
        SHARED_STORE(shared->known_mask, process->known_mask);
    }
}

static void add_stack(struct process *process, const struct event *event)
{
    uint64_t *pcs = take_list(process, event->stack.hash);
    if (!(event->flags & EVENT_VOID) && event->stack.hash &&
        event->stack.frame_count <= arrlenu(pcs) &&
        !hash_find(&process->stack_ids, sizeof(struct stack_entry), event->stack.hash)) {
        make_room_for_stack(process);
        struct stack_entry *entry = hash_get(&process->stack_ids, sizeof *entry, event->stack.hash);
        entry->id = unwinder_take(&process->unwinder, pcs, event->stack.frame_count,
                                  (enum walk_end)event->stack.end);
    }
    arrfree(pcs);
}

static void unwind(struct process *process, const struct event *event, bool waits)
{
    uint64_t *registers = take_list(process, event->unwind.registers);
    uint32_t stack = 0;
    if (waits && arrlen(registers) >= CPU_REGISTERS) {
        struct cpu_state cpu;
        memcpy(cpu.reg, registers, sizeof cpu.reg);
        stack = unwinder_unwind(&process->unwinder, &cpu, event->unwind_kind < KIND_COUNT);
    }
    if (event->unwind_kind < KIND_COUNT)
        process_thread(process, (pid_t)event->tid)->unwound[event->unwind_kind] = stack;
    arrfree(registers);
}

static void note_thread(struct process *process, const struct event *event)
{
    struct thread *thread = process_thread(process, (pid_t)event->tid);
    process_name_thread(process, thread, event->thread.name);
    if (event->op == OP_THREAD_END)
        process_end_thread(process, thread);
}

static __attribute__((noinline)) void handle_rare(struct process *process,
                                                  const struct event *event, bool waits)
{
    switch (event->op) {
    case OP_PART:
        add_to_list(process, event);
        return;
    case OP_STACK:
        add_stack(process, event);
        return;
    case OP_UNWIND:
        unwind(process, event, waits);
        break;
    case OP_LOADER:
        process->loader_events++;
        if (plan_is_needed(process)) {
            SHARED_STORE(process->receiver.view.shared->installing, 1);
            process->wants_rescan = true;
        }
        break;
    case OP_THREAD_START:
    case OP_THREAD_END:
        note_thread(process, event);
        return;
    case OP_PROBE_FRAME:
        rules_add_probe_frame(&process->unwinder.rules, event->probe_frame.return_address,
                              (int32_t)event->probe_frame.size);
        return;
    default:
        return;
    }
    receive_done(&process->receiver);
}

static inline void find_stack(struct process *process, const struct thread *thread, enum kind kind,
                              uint64_t stack, struct ledger_call *call)
{
    if (stack < STACK_LEAST_HASH) {
        call->stack = stack == STACK_UNWOUND ? thread->unwound[kind] : 0;
        return;
    }
    struct stack_entry *entry = hash_find(&process->stack_ids, sizeof *entry, stack);
    if (__builtin_expect(!entry, 0))
        entry = hash_find(&process->older_stack_ids, sizeof *entry, stack);
    call->stack = entry ? entry->id : 0;
    call->site_memo = entry && kind == KIND_HEAP ? &entry->heap_site : NULL;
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
        if (ledger->tally.kind == KIND_MMAP)
            ledger_set_break(ledger, call, event->call.address, event->call.old_break);
        return event->call.address != event->call.old_break;
    }
    ledger_resize_end(ledger, call, event->op != OP_RESIZE_FAILED,
                      event->op == OP_RESIZED ? event->call.address : 0, event->call.size);
    return event->op != OP_RESIZE_FAILED;
}

static inline void handle_call(struct process *process, const struct event *event)
{
    struct recorder *recorder = process->recorder;
    if (event->hook >= arrlen(process->hooks) || recorder->discards)
        return;
    struct process_hook *hook = &process->hooks[event->hook];
    struct thread *thread = process->last_thread;
    if (!thread || thread->tid != (pid_t)event->tid)
        thread = process_thread(process, (pid_t)event->tid);

    /* Times follow the order of the channel, which is the true one. */
    int64_t time = recorder_time_of(recorder, event->call.ticks);
    process->time = time > process->time ? time : process->time + 1;
    struct ledger_call call = {.thread = &thread->ledger,
                               .time = process->time,
                               .api = hook->api,
                               .nested = event->flags & EVENT_NESTED,
                               .not_temporary = event->flags & EVENT_NOT_TEMPORARY};
    find_stack(process, thread, hook->kind, event->call.stack, &call);
    if (event->op == OP_FREE)
        call.nested |=
            event->call.return_address - hook->address + hook->point->own_callers_before <
            hook->point->own_callers_size;
    bool counts = apply(&process->ledgers[hook->kind], &call, event);
    hook->calls += counts;
    recorder->events += counts;
    timeline_note(&process->timeline, call.time, process->ledgers[KIND_HEAP].tally.total.live.bytes,
                  process->ledgers[KIND_MMAP].tally.total.live.bytes);
}

void events_read(struct process *process, uint64_t most, bool patient)
{
    struct receiver *receiver = &process->receiver;
    /* Staying behind the writers keeps their cache lines theirs. */
    uint64_t backlog = receive_backlog(receiver) + arrlenu(receiver->holes);
    if (!backlog)
        return;
    recorder_now(process->recorder);
    struct event event;
    for (uint64_t left = backlog < most ? backlog : most; left; left--) {
        if (left > LOOK_AHEAD) {
            const struct event *ahead = receive_peek(receiver, LOOK_AHEAD);
            __builtin_prefetch(receive_peek(receiver, LOOK_AHEAD * 4), 0, 0);
            if (event_is_call(ahead)) {
                ledger_expect(&process->ledgers[KIND_HEAP], ahead->call.address);
                hash_prefetch(&process->stack_ids, sizeof(struct stack_entry), ahead->call.stack);
            }
        }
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

void events_destroy(struct process *process)
{
    drop_lists(process);
    hash_clear(&process->stack_ids);
    hash_clear(&process->older_stack_ids);
}
