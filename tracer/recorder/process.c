#include "tracer/recorder/process.h"

#include <unistd.h>

#include "common/containers.h"
#include "common/units.h"
#include "tracer/protocol/map.h"
#include "tracer/recorder/lifeline.h"

static void write_row(const struct process *process, int64_t end, int64_t exit_status)
{
    WRITER_PUT(process->recorder->writer, process_row, .id = process->id, .pid = process->pid,
               .parent_id = process->parent, .command = process->command,
               .start_ns = process->start, .end_ns = end, .exit_status = exit_status,
               .static_bytes = process->static_bytes);
}

static struct memory_use memory_use_of(const struct process *process)
{
    struct memory_use use = proc_memory_use(process->pid);
    /* A leader that has exited shows no memory, though the other threads run on. */
    return use.resident >= 0 ? use : proc_memory_use(proc_live_thread(process->pid));
}

/* Returns whether it has grown. */
static bool update_static_bytes(struct process *process)
{
    int64_t old = process->static_bytes, now = modules_static_bytes(&process->modules);
    process->static_bytes = now > old ? now : old;
    return now > old;
}

static void begin_accounts(struct process *process, uint64_t program_break)
{
    const struct trace_options *options = process->recorder->options;
    struct accounts *accounts = &process->accounts;
    accounts_init(accounts, &process->recorder->ledgers, process->id, options->hooks,
                  process->start, memory_use_of(process));
    samples_init(&process->samples, &process->receiver, accounts);
    if (options->sample_auto)
        samples_tune(&process->samples, process->pid, process->start, 0);
    struct ledger *mapped = &accounts->ledgers[KIND_MMAP];
    ledger_set_break(mapped, NULL, program_break, 0);
    FOR_EACH (mapping, process->modules.maps) {
        if (strcmp(mapping->path, "[heap]") == 0 && program_break <= mapping->end)
            ledger_inherit(mapped, mapping->start, program_break);
        else if (!*mapping->path && !process->plan.starting)
            ledger_inherit(mapped, mapping->start, mapping->end);
    }
}

struct process *process_new(struct recorder *recorder, const struct message *message,
                            const int fds[CONTROL_FDS], struct error *error)
{
    struct process *process = xcalloc(1, sizeof *process);
    struct channel_view *view = &process->receiver.view;
    AUTO_CLOSE int channel = fds[1];
    struct channel_memory memory = message->start.channel;
    memory.fd = channel;
    if (!channel_map(view, memory, recorder->options) ||
        !(process->lifeline = lifeline_start(view->shared, recorder->wake_fd))) {
        error_set(error, "the recorder is out of memory, threads or descriptors");
        channel_unmap(view);
        memory_close_at(&fds[0]);
        free(process);
        return NULL;
    }
    process->recorder = recorder;
    process->id = message->process;
    process->parent = message->start.parent;
    process->seen_from_exec = message->start.after_exec;
    process->pid = message->start.pid;
    process->command = proc_command(proc_live_thread(message->start.pid));
    process->start = process->id == 1 ? 0 : recorder_now(recorder);
    process->modules = (struct modules){
        .binaries = &recorder->binaries, .pid = message->start.pid, .memory = fds[0]};
    modules_scan(&process->modules);
    process->last_memory_use = (struct memory_use){-1, -1};
    process->hooks = (struct hook_table){.recorder = recorder,
                                         .process = process->id,
                                         .sees_every_block = message->start.after_exec &&
                                                             !recorder->options->sample_bytes};
    process->plan = (struct plan){.modules = &process->modules,
                                  .hooks = &process->hooks,
                                  .python = &process->python,
                                  .command = process->command,
                                  .starting = message->start.after_exec};
    unwinder_init(&process->unwinder, &process->modules, &recorder->stacks, view);
    python_init(&process->python, recorder, process->id, &process->modules, view->shared);
    if (view->python)
        process->unwinder.drafts = &process->python.merger.drafts;
    sent_stacks_init(&process->sent_stacks, view);
    process->threads =
        (struct thread_table){.recorder = recorder, .process = process->id, .pid = process->pid};
    begin_accounts(process, message->start.program_break);
    write_row(process, ROW_UNKNOWN, ROW_UNKNOWN);
    return process;
}

/* The mask keeps sums from overflowing if the target has scribbled on the count. */
static uint64_t lost_events(const struct process *process)
{
    return SHARED_LOAD(process->receiver.view.shared->lost) & (UINT64_MAX >> 16);
}

/* The probes have stopped waiting for the recorder for a while, and it has now caught up. */
static void make_up_for_stall(struct process *process)
{
    struct recorder *recorder = process->recorder;
    /* Parts of a stack that writers take as known may have been dropped, so all are sent anew. */
    SHARED_ADD(process->receiver.view.shared->seed, 1);
    /* A library's loading is not counted when it is dropped. */
    if (!process->plan.starting)
        plan_note_loader(&process->plan);
    uint64_t lost = lost_events(process) - process->lost_before_stall;
    process->lost_before_stall += lost;
    if (!lost || recorder->discards)
        return;
    struct ledger_call call = {.thread = &thread_table_get(&process->threads, process->pid)->ledger,
                               .time = accounts_advance(&process->accounts, recorder->clock.now),
                               .api = recorder_api(recorder, "(lost)"),
                               .not_temporary = true};
    samples_end_freed(&process->samples, &call);
    recorder_gap(recorder, process->id,
                 "process %d: %lu events were lost while the recorder was stalled, until %s into "
                 "the recording; it has gone on from there",
                 process->pid, lost, units_time(call.time).text);
}

void process_tick(struct process *process)
{
    if (receive_resume(&process->receiver))
        make_up_for_stall(process);
    samples_tick(&process->samples);
    unwinder_forget_replaced_code(&process->unwinder);
    int64_t now = process->recorder->clock.now;
    if (process->recorder->options->sample_auto)
        samples_tune(&process->samples, process->pid, now, process->recorder->clock.ns_per_tick);
    if (accounts_want_rss(&process->accounts, now))
        accounts_note_rss(&process->accounts, now, receive_backlog(&process->receiver) > 0,
                          memory_use_of(process));
}

static void flush_counts(struct process *process)
{
    struct recorder *recorder = process->recorder;
    hook_table_flush(&process->hooks);
    uint64_t lost = lost_events(process);
    if (lost > process->lost && !recorder->discards) {
        recorder->lost_events += (int64_t)(lost - process->lost);
        process->lost = lost;
    }
    if (process->accounts.time > recorder->last_time)
        recorder->last_time = process->accounts.time;
}

void process_flush(struct process *process)
{
    if (update_static_bytes(process))
        write_row(process, ROW_UNKNOWN, ROW_UNKNOWN);
    thread_table_refresh_names(&process->threads, false);
    flush_counts(process);
    accounts_flush(&process->accounts);
}

static void note_reuse(const struct process *process)
{
    /* Lost events and sampled reallocations also leave blocks whose free was not seen. */
    int64_t reused = process->accounts.ledgers[KIND_HEAP].reused;
    if (reused && !process->lost && !process->recorder->options->sample_bytes)
        recorder_gap(process->recorder, process->id,
                     "in process %d, %ld heap blocks were freed by a function that is not hooked; "
                     "each counts as freed when its address was next handed out",
                     process->pid, reused);
}

static void note_nested_pools(const struct process *process)
{
    int64_t count = process->accounts.ledgers[KIND_CUSTOM].nested_pools;
    if (count && !process->lost)
        recorder_gap(process->recorder, process->id,
                     "in process %d, other --hook blocks began inside %ld live ones, so the custom "
                     "counts may be wrong; hook one layer of nested pools at a time, and every "
                     "function that frees or resets",
                     process->pid, count);
}

static void note_unmatched(const struct process *process)
{
    /* An allocator may keep a few blocks for itself, which it makes inside a call and frees later.
     */
    int64_t usual = 16 + 2 * process->threads.count;
    int64_t unmatched = process->accounts.ledgers[KIND_HEAP].blocks.tally.unmatched_frees;
    if (process->hooks.sees_every_block && !process->lost && unmatched > usual)
        recorder_gap(process->recorder, process->id,
                     "in process %d, %ld heap blocks were freed whose allocation was not seen, so "
                     "its counts are short; an allocator was inlined, or is not hooked",
                     process->pid, unmatched);
}

void process_finish(struct process *process, int exit_status)
{
    lifeline_end(process->lifeline);
    int64_t end = accounts_advance(&process->accounts, recorder_now(process->recorder));
    bool goes_on = exit_status == PROCESS_GOES_ON;
    timeline_note_rss(&process->accounts.timeline, end,
                      goes_on ? memory_use_of(process) : process->last_memory_use);
    update_static_bytes(process);
    write_row(process, goes_on ? ROW_UNKNOWN : end, exit_status);
    if (goes_on)
        thread_table_refresh_names(&process->threads, true);
    flush_counts(process);
    note_reuse(process);
    note_nested_pools(process);
    note_unmatched(process);
    accounts_finish(&process->accounts);

    thread_table_destroy(&process->threads);
    sent_stacks_destroy(&process->sent_stacks);
    python_destroy(&process->python);
    unwinder_destroy(&process->unwinder);
    hook_table_destroy(&process->hooks);
    modules_destroy(&process->modules);
    receive_destroy(&process->receiver);
    channel_unmap(&process->receiver.view);
    close(process->modules.memory);
    free(process->command);
    free(process);
}
