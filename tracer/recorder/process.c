#include "tracer/recorder/process.h"

#include <stdio.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/containers.h"
#include "tracer/protocol/map.h"
#include "tracer/recorder/events.h"
#include "tracer/recorder/lifeline.h"

#define LEAST_RSS_INTERVAL (10 * MILLISECOND)
#define MOST_RSS_INTERVAL (250 * MILLISECOND)

static void write_row(const struct process *process, int64_t end, int64_t exit_status)
{
    WRITER_ADD(process->recorder->writer, ROW_PROCESS, process->id, process->pid,
               writer_id_or_null(process->parent), writer_text(process->command), process->start,
               end, exit_status);
}

static int kind_count(const struct process *process)
{
    return process->recorder->options->hooks ? KIND_COUNT : KIND_CUSTOM;
}

static void forget_sample(void *shared, uint64_t address)
{
    channel_filter_add(shared, address, -1);
}

static void begin_ledgers(struct process *process, uint64_t program_break)
{
    struct recorder *recorder = process->recorder;
    for (int kind = 0; kind < kind_count(process); kind++) {
        struct ledger *ledger = &process->ledgers[kind];
        ledger_init(ledger, &recorder->books, process->id, (enum kind)kind, recorder->apis);
        if (kind_is_sampled(recorder->options->sample_bytes, (enum kind)kind)) {
            ledger->on_gone = forget_sample;
            ledger->context = process->receiver.view.shared;
        }
    }
    struct ledger *mapped = &process->ledgers[KIND_MMAP];
    ledger_set_break(mapped, NULL, program_break, 0);
    FOR_EACH (mapping, process->modules.maps) {
        if (strcmp(mapping->path, "[heap]") == 0 && program_break <= mapping->end)
            ledger_inherit(mapped, mapping->start, program_break);
        else if (!*mapping->path && !process->starting)
            ledger_inherit(mapped, mapping->start, mapping->end);
    }
}

struct process *process_new(struct recorder *recorder, const struct message *message,
                            const int fds[CONTROL_FDS], struct error *error)
{
    struct process *process = xcalloc(1, sizeof *process);
    struct channel_view *view = &process->receiver.view;
    AUTO_CLOSE int channel = fds[1];
    if (!channel_map(view, (struct channel_memory){channel, message->start.segment},
                     recorder->options) ||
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
    process->pid = message->start.pid;
    process->starting = message->start.after_exec;
    process->command = proc_command(proc_live_thread(message->start.pid));
    process->start = process->time = process->id == 1 ? 0 : recorder_now(recorder);
    process->modules = (struct modules){
        .binaries = &recorder->binaries, .pid = message->start.pid, .memory = fds[0]};
    modules_scan(&process->modules);
    unwinder_init(&process->unwinder, &process->modules, &recorder->stacks, view);
    process->known_mask = CHANNEL_FIRST_MASK;
    SHARED_STORE(view->shared->known_mask, process->known_mask);
    begin_ledgers(process, message->start.program_break);
    timeline_init(&process->timeline, recorder->writer, process->id, process->start,
                  proc_rss(process->pid));
    write_row(process, CELL_NULL, CELL_NULL);
    return process;
}

static void write_thread(const struct process *process, const struct thread *thread)
{
    WRITER_ADD(process->recorder->writer, ROW_THREAD, thread->ledger.id, process->id, thread->tid,
               writer_text(thread->name));
}

struct thread *process_thread(struct process *process, pid_t tid)
{
    struct thread_entry *entry = hash_get(&process->threads, sizeof *entry, (uint32_t)tid + 1ul);
    if (!entry->thread) {
        entry->thread = xcalloc(1, sizeof *entry->thread);
        entry->thread->ledger.id = ++process->recorder->thread_count;
        entry->thread->tid = tid;
        write_thread(process, entry->thread);
    }
    entry->thread->active = true;
    return process->last_thread = entry->thread;
}

void process_name_thread(struct process *process, struct thread *thread, const char name[16])
{
    if (!*name || strncmp(thread->name, name, 16) == 0)
        return;
    snprintf(thread->name, sizeof thread->name, "%.16s", name);
    write_thread(process, thread);
}

void process_end_thread(struct process *process, struct thread *thread)
{
    for (int kind = 0; kind < kind_count(process); kind++)
        ledger_end_thread(&process->ledgers[kind], &thread->ledger);
    hash_remove(
        &process->threads, sizeof(struct thread_entry),
        hash_get(&process->threads, sizeof(struct thread_entry), (uint32_t)thread->tid + 1ul));
    process->last_thread = NULL;
    free(thread);
}

/* Threads mostly name themselves early, so the name is read ever more seldom. */
static void refresh_thread_names(struct process *process, bool all)
{
    uint64_t cursor = 0;
    for (struct thread_entry *entry;
         (entry = hash_next(&process->threads, sizeof *entry, &cursor));) {
        struct thread *thread = entry->thread;
        bool due = thread->active && __builtin_popcount(++thread->active_commits) == 1;
        thread->active = false;
        char name[16];
        if ((due || all) && proc_thread_name(process->pid, thread->tid, name))
            process_name_thread(process, thread, name);
    }
    process->last_thread = NULL;
}

void process_tick(struct process *process)
{
    int64_t now = process->recorder->clock.now;
    if (now < process->next_rss)
        return;
    int64_t slice = process->timeline.slice;
    process->next_rss = now + (slice < LEAST_RSS_INTERVAL  ? LEAST_RSS_INTERVAL
                               : slice > MOST_RSS_INTERVAL ? MOST_RSS_INTERVAL
                                                           : slice);
    /* The timeline must not get ahead of events that are still to be read. */
    bool behind = receive_backlog(&process->receiver) || now <= process->time;
    process->time = behind ? process->time + 1 : now;
    timeline_note_rss(&process->timeline, process->time, proc_rss(process->pid));
}

static void flush_counts(struct process *process)
{
    struct recorder *recorder = process->recorder;
    FOR_EACH (hook, process->hooks) {
        if (hook->row && hook->calls != hook->calls_written)
            WRITER_ADD(recorder->writer, ROW_HOOK, hook->row, process->id,
                       writer_text(hook->point->name), writer_text(hook->binary->source.path),
                       hook->calls);
        hook->calls_written = hook->calls;
    }
    uint64_t lost = SHARED_LOAD(process->receiver.view.shared->lost) & (UINT64_MAX >> 16);
    if (lost > process->lost && !recorder->discards) {
        recorder->lost_events += (int64_t)(lost - process->lost);
        process->lost = lost;
    }
    if (process->time > recorder->last_time)
        recorder->last_time = process->time;
}

void process_flush(struct process *process)
{
    refresh_thread_names(process, false);
    flush_counts(process);
    for (int kind = 0; kind < kind_count(process); kind++)
        ledger_flush(&process->ledgers[kind], process->time);
}

static void note_reuse(const struct process *process)
{
    /* A pool that is reset as a whole does this all the time, and so does a sampled realloc. */
    int64_t reused = process->ledgers[KIND_HEAP].reused;
    if (reused && !process->lost && !process->recorder->options->sample_bytes)
        recorder_note(process->recorder, process->id,
                      "in process %d, %ld heap blocks were freed by a function that is not hooked; "
                      "each counts as freed when its address was next handed out",
                      process->pid, reused);
}

void process_finish(struct process *process, int exit_status)
{
    struct recorder *recorder = process->recorder;
    events_read(process, channel_slot_count(&process->receiver.view), false);
    lifeline_end(process->lifeline);
    int64_t now = recorder_now(recorder);
    process->time = now > process->time ? now : process->time + 1;
    if (exit_status != PROCESS_GOES_ON)
        write_row(process, process->time, exit_status < 0 ? CELL_NULL : exit_status);
    else
        refresh_thread_names(process, true);
    flush_counts(process);
    note_reuse(process);
    timeline_finish(&process->timeline, process->time);
    for (int kind = 0; kind < kind_count(process); kind++)
        ledger_finish(&process->ledgers[kind]);

    uint64_t cursor = 0;
    for (struct thread_entry *entry;
         (entry = hash_next(&process->threads, sizeof *entry, &cursor));)
        free(entry->thread);
    hash_clear(&process->threads);
    events_destroy(process);
    unwinder_destroy(&process->unwinder);
    modules_destroy(&process->modules);
    receive_destroy(&process->receiver);
    channel_unmap(&process->receiver.view);
    close(process->modules.memory);
    arrfree(process->hooks);
    free(process->command);
    free(process);
}
