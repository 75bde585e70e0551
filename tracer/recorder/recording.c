#include "tracer/recorder/recording.h"

#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/containers.h"
#include "common/units.h"
#include "tracer/recorder/events.h"

#define COMMIT_INTERVAL (500 * MILLISECOND)
/* When sites change by the hundred thousand, rewriting them must not take all of the time. */
#define INTERVAL_PER_ROW (10 * MICROSECOND)
/* Several times what the largest commit takes. */
enum { LARGE_LOG = 256 << 20 };

void recording_tell_holder(const struct recording *recording, enum message_type type,
                           uint32_t process)
{
    control_send(recording->control, &(struct message){.type = type, .process = process}, NULL);
}

void recording_scan(struct recording *recording, enum scan_occasion occasion,
                    union scan_order order)
{
    if (recording->recorder && recording->status.began && !recording->reason)
        scan_queue_add(&recording->scans, recording->recorder, recording->processes, occasion,
                       order);
    recording->status.scans_running = (int64_t)scan_queue_length(&recording->scans);
}

void recording_stop(struct recording *recording, const char *reason)
{
    if (recording->reason || recording->status.phase == SESSION_OVER)
        return;
    recording->awaits_last_scan =
        recording->options->scan.at_ends && recording->status.began && !recording->status.failed;
    if (recording->awaits_last_scan)
        recording_scan(recording, SCAN_AT_END, (union scan_order){0});
    else
        recording_tell_holder(recording, MESSAGE_DETACH, 0);
    recording->reason = reason;
}

void recording_fail(struct recording *recording, const struct error *error)
{
    if (!recording->status.failed)
        recording->status.error = *error;
    recording->status.failed = true;
    recording_stop(recording, "an error");
}

static void note_automatic_interval(const struct recording *recording)
{
    int64_t coarsest = 0;
    FOR_EACH (process, recording->processes) {
        int64_t interval = samples_typical_interval(&(*process)->samples);
        coarsest = interval > coarsest ? interval : coarsest;
    }
    if (coarsest)
        recorder_set_number(recording->recorder, "sample_bytes", coarsest);
}

void recording_commit(struct recording *recording)
{
    struct recorder *recorder = recording->recorder;
    int64_t rows_before = writer_rows_added(recorder->writer);
    FOR_EACH (process, recording->processes)
        process_flush(*process);
    int64_t interval = (writer_rows_added(recorder->writer) - rows_before) * INTERVAL_PER_ROW;
    recorder_set_number(recorder, "stopped_ns", recording->status.stopped_time);
    if (recording->options->sample_auto)
        note_automatic_interval(recording);
    recorder_commit(recorder);
    oom_watch_refresh(&recording->oom, recorder->clock.now);
    unattended_note_commit(&recording->unattended, recorder);
    recording->next_commit =
        recorder->clock.now + (interval > COMMIT_INTERVAL ? interval : COMMIT_INTERVAL);
}

static void collect_warnings(struct recording *recording)
{
    FOR_EACH (warning, recording->recorder->warnings)
        arrput(recording->warnings, *warning);
    arrfree(recording->recorder->warnings);
}

/* Once for each time that the log passes `size`. */
static void warn_of_reader(struct recording *recording, int64_t size)
{
    int64_t log = writer_log_size(recording->recorder->writer);
    if (log > size && !recording->log_is_large)
        arrput(recording->warnings,
               xformat("%s-wal has grown to %s, since a reader keeps a transaction open; close it, "
                       "or the pager that its output goes to",
                       recording->status.path, units_size(log).text));
    recording->log_is_large = log > size;
}

static int64_t unwritten_bytes(const struct recorder *recorder)
{
    return (recorder->ledgers.log.waiting + recorder->ledgers.young_blocks) *
           WRITER_USUAL_ROW_BYTES;
}

static void check_limits(struct recording *recording)
{
    const struct trace_options *options = recording->options;
    struct recorder *recorder = recording->recorder;
    struct error error;
    if (writer_has_failed(recorder->writer, &error)) {
        recording_fail(recording, &error);
        recorder->discards = true;
    }
    if (options->duration && recording->status.phase == SESSION_RECORDING &&
        recorder->clock.now - recording->begun_at >= options->duration)
        recording_stop(recording, "--duration was reached");
    warn_of_reader(recording, options->max_size ? options->max_size / 2 : LARGE_LOG);
    if (!options->max_size || recorder->discards)
        return;
    if (writer_expected_size(recorder->writer) + unwritten_bytes(recorder) < options->max_size)
        return;
    recording_commit(recording);
    writer_wait(recorder->writer);
    if (writer_size(recorder->writer) + unwritten_bytes(recorder) >=
        options->max_size - options->max_size / 64) {
        recording_stop(recording,
                       writer_log_size(recorder->writer) > options->max_size / 2
                           ? "--max-size was reached, as a reader made the -wal file grow"
                           : "--max-size was reached");
        recorder->discards = true;
    }
}

static void update_status(struct recording *recording)
{
    struct session_status *status = &recording->status;
    status->events = recording->recorder->events;
    status->duration = recording->recorder->clock.now;
    status->file_size = writer_size(recording->recorder->writer);
    status->live_bytes = status->largest_rss = 0;
    FOR_EACH (process, recording->processes) {
        const struct accounts *accounts = &(*process)->accounts;
        status->live_bytes += ledger_live_bytes(&accounts->ledgers[KIND_HEAP]);
        if (accounts->timeline.now.rss > status->largest_rss)
            status->largest_rss = accounts->timeline.now.rss;
    }
}

static void advance_scans(struct recording *recording)
{
    struct scan_queue *scans = &recording->scans;
    if (scan_queue_advance(scans, recording->recorder, recording->processes, recording->control))
        recording->next_commit = 0;
    recording->status.scans_running = (int64_t)scan_queue_length(scans);
    /* Whoever waits for the recording to begin may count on the first scan being from before. */
    if (recording->status.phase == SESSION_STARTING &&
        !scan_queue_awaits_image(scans, SCAN_AT_START)) {
        recording->begun_at = recorder_now(recording->recorder);
        recording->status.phase = SESSION_RECORDING;
    }
    if (recording->awaits_last_scan && !scan_queue_awaits_image(scans, SCAN_AT_END)) {
        recording->awaits_last_scan = false;
        recording_tell_holder(recording, MESSAGE_DETACH, 0);
    }
}

void recording_tick(struct recording *recording)
{
    advance_scans(recording);
    struct recorder *recorder = recording->recorder;
    struct unattended *unattended = recording->options->unattended ? &recording->unattended : NULL;
    if (unattended) {
        unattended_check_backlog(unattended, recorder);
        unattended_advance(unattended, recorder, recording->processes, &recording->status);
    }
    if (recorder->clock.now >= recording->next_commit &&
        (!unattended || unattended_wants_commit(unattended, recorder)))
        recording_commit(recording);
    check_limits(recording);
    update_status(recording);
    collect_warnings(recording);
}

static void name_trace(struct recording *recording, pid_t pid)
{
    const struct trace_options *options = recording->options;
    struct session_status *status = &recording->status;
    char name[16] = "";
    proc_thread_name(pid, pid, name);
    status->pid = pid;
    status->name = xstrdup(options->command ? basename(options->command[0]) : name);
    AUTO_FREE char *plain = xformat("%.64s", status->name);
    for (char *c = plain; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("-.+", *c))
            *c = '_';
    status->path =
        options->output ? xstrdup(options->output) : xformat("alloctrace.%s.%d.db", plain, pid);
}

static void describe_recording(struct recorder *recorder, const struct process *first)
{
    const struct trace_options *options = recorder->options;
    char started[32];
    strftime(started, sizeof started, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    recorder_set_text(recorder, "command", first->command);
    recorder_set_text(recorder, "engine", recorder->engine->name);
    recorder_set_text(recorder, "mode", options->command ? "launch" : "attach");
    recorder_set_text(recorder, "started", started);
    recorder_set_text(recorder, "version", ALLOCTRACE_VERSION);
    recorder_set_number(recorder, "sample_bytes", options->sample_bytes);
    recorder_set_number(recorder, "min_lifetime_ns", options->min_lifetime);
    recorder_set_number(recorder, "from_ns", 0);
    recorder_set_number(recorder, "depth", options->depth);
    recorder_set_number(recorder, "recorder_pid", getpid());
}

void recording_add_process(struct recording *recording, const struct message *message,
                           const int *fds)
{
    struct recorder *recorder = recording->recorder;
    bool first = !recording->status.path;
    if (first) {
        recorder->clock.origin = clock_now();
        name_trace(recording, message->start.pid);
        oom_watch_begin(&recording->oom, message->start.pid, 0);
    }
    struct message refusal = {.type = MESSAGE_REFUSAL};
    struct process *process = process_new(recorder, message, fds, &refusal.text);
    if (!process) {
        control_send(recording->control, &refusal, NULL);
        return;
    }
    if (first)
        describe_recording(recorder, process);
    arrput(recording->processes, process);
    plan_send(&process->plan, recording->control);
}

/* The file is made only now, so that a recording that cannot begin replaces nothing. */
void recording_begin(struct recording *recording, int64_t held_ns)
{
    const struct trace_options *options = recording->options;
    struct recorder *recorder = recording->recorder;
    struct error error;
    bool many_rows =
        !recorder->engine->stops_threads && !options->sample_bytes && !options->min_lifetime;
    writer_limit_size(recorder->writer, options->max_size);
    if (options->unattended)
        writer_keep_trying(recorder->writer);
    if (!writer_open(recorder->writer, recording->status.path, options->force, many_rows, &error)) {
        recording_fail(recording, &error);
        return;
    }
    recorder->begun = recording->status.began = true;
    recorder_set_number(recorder, "attach_ns", held_ns);
    recording_commit(recording);
    writer_wait(recorder->writer);
    update_status(recording);
    if (options->scan.at_ends && !options->command)
        recording_scan(recording, SCAN_AT_START, (union scan_order){0});
    advance_scans(recording);
}

struct process *recording_find_process(const struct recording *recording, uint32_t id)
{
    FOR_EACH (process, recording->processes)
        if ((*process)->id == id)
            return *process;
    return NULL;
}

void recording_end_process(struct recording *recording, struct process *process, int exit_status)
{
    if (recording->options->sample_auto)
        note_automatic_interval(recording);
    size_t index = 0;
    while (recording->processes[index] != process)
        index++;
    arrdel(recording->processes, index);
    events_read(process, channel_slot_count(&process->receiver.view), false);
    bool was_killed =
        exit_status >= PROCESS_BY_SIGNAL && control_plain_status(exit_status) == 128 + SIGKILL;
    const char *killer = was_killed ? oom_watch_blame(&recording->oom) : "";
    if (process->pid == recording->status.pid) {
        recording->target_status = exit_status;
        recording->killer = killer;
    } else if (*killer) {
        recorder_note(recording->recorder, process->id, "process %d was killed by SIGKILL%s",
                      process->pid, killer);
    }
    process_finish(process, control_plain_status(exit_status));
}

void recording_end(struct recording *recording, const char *reason)
{
    struct recorder *recorder = recording->recorder;
    while (arrlen(recording->processes))
        recording_end_process(recording, recording->processes[0], PROCESS_GOES_ON);
    arrfree(recording->processes);
    /* The time that the last scans take is no part of the recording. */
    int64_t waited = recorder_now(recorder);
    scan_queue_finish(&recording->scans, recorder, recording->control);
    recorder->clock.origin += recorder_now(recorder) - waited;
    FOR_EACH (custom, recording->options->hooks)
        if (recorder->begun && !recorder->custom_found[custom - recording->options->hooks])
            recorder_gap(recorder, 0, "no process had the function of --hook %s", custom->name);
    python_end_recording(recorder);
    struct session_status *status = &recording->status;
    oom_watch_end(&recording->oom);
    unattended_finish(&recording->unattended, recorder, status);
    snprintf(status->ended, sizeof status->ended, "%s", reason);
    recorder_set_number(recorder, "stopped_ns", status->stopped_time);
    status->events = recorder->events;
    status->lost_events = recorder->lost_events;
    status->duration = recorder_now(recorder);
    status->phase = SESSION_OVER;
    recording->recorder = NULL;
    struct error error;
    if (!recorder_finish(recorder, reason, &recording->warnings, &error))
        recording_fail(recording, &error);
}
