/* How a recording begins, gains and loses processes, and ends, as the holder tells of it. */
#include <ctype.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/containers.h"
#include "tracer/recorder/events.h"
#include "tracer/recorder/hooks/plan.h"
#include "tracer/recorder/recording.h"

static void name_trace(struct session *session, pid_t pid)
{
    const struct trace_options *options = session->options;
    struct session_status *status = &session->status;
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
    recorder_set_text(recorder, "engine", options->fast ? "fast" : "breakpoint");
    recorder_set_text(recorder, "mode", options->command ? "launch" : "attach");
    recorder_set_text(recorder, "started", started);
    recorder_set_text(recorder, "version", ALLOCTRACE_VERSION);
    recorder_set_number(recorder, "sample_bytes", options->sample_bytes);
    recorder_set_number(recorder, "min_lifetime_ns", options->min_lifetime);
    recorder_set_number(recorder, "depth", options->depth);
    recorder_set_number(recorder, "recorder_pid", getpid());
}

static void add_process(struct session *session, const struct message *message, const int *fds)
{
    struct recorder *recorder = session->recorder;
    bool first = !session->status.path;
    if (first) {
        recorder->clock.origin = clock_now();
        name_trace(session, message->start.pid);
    }
    struct message refusal = {.type = MESSAGE_REFUSAL};
    struct process *process = process_new(recorder, message, fds, &refusal.text);
    if (!process) {
        control_send(session->control, &refusal, NULL);
        return;
    }
    if (first)
        describe_recording(recorder, process);
    arrput(session->processes, process);
    plan_send(process, session->control);
}

/* The file is made only now, so that a recording that cannot begin replaces nothing. */
static void begin(struct session *session, int64_t held)
{
    const struct trace_options *options = session->options;
    struct recorder *recorder = session->recorder;
    struct error error;
    bool many_rows = options->fast && !options->sample_bytes && !options->min_lifetime;
    if (!writer_open(recorder->writer, session->status.path, options->force, many_rows, &error)) {
        session_fail(session, &error);
        return;
    }
    recorder->begun = session->status.began = true;
    recorder_set_number(recorder, "attach_ns", held);
    session_commit(session);
    writer_wait(recorder->writer);
    session->begun_at = recorder_now(recorder);
    session->status.phase = SESSION_RECORDING;
}

static void end(struct session *session, const char *reason)
{
    struct recorder *recorder = session->recorder;
    FOR_EACH (process, session->processes)
        process_finish(*process, PROCESS_GOES_ON);
    arrfree(session->processes);
    FOR_EACH (custom, session->options->hooks)
        if (recorder->begun && !recorder->custom_found[custom - session->options->hooks])
            recorder_note(recorder, 0, "no process had the function of --hook %s", custom->name);
    session_collect_warnings(session);
    struct session_status *status = &session->status;
    recorder_set_number(recorder, "stopped_ns", status->stopped_time);
    status->events = recorder->events;
    status->lost_events = recorder->lost_events;
    status->duration = recorder_now(recorder);
    status->phase = SESSION_OVER;
    session->recorder = NULL;
    struct error error;
    if (!recorder_finish(recorder, reason, &error))
        session_fail(session, &error);
}

static void handle_process_message(struct session *session, const struct message *message)
{
    ptrdiff_t index = arrlen(session->processes) - 1;
    while (index >= 0 && session->processes[index]->id != message->process)
        index--;
    if (index < 0)
        return;
    struct process *process = session->processes[index];
    if (message->type == MESSAGE_PROCESS_END) {
        arrdel(session->processes, (size_t)index);
        process_finish(process, message->exit_status);
        return;
    }
    /* Stacks that were sent before the change must be read by the libraries of their time. */
    events_read(process, UINT64_MAX, false);
    process->loader_events += message->by_loader;
    modules_scan(&process->modules);
    plan_send(process, session->control);
}

static void handle_message(struct session *session, const struct message *message, const int *fds)
{
    const char *text = message->text.message;
    if (message->type == MESSAGE_COMMAND_END)
        session->status.exit_status = message->exit_status;
    if (!session->recorder)
        return;
    switch (message->type) {
    case MESSAGE_PROCESS:
        add_process(session, message, fds);
        break;
    case MESSAGE_SCAN:
    case MESSAGE_PROCESS_END:
        handle_process_message(session, message);
        break;
    case MESSAGE_ATTACHED:
        begin(session, message->held_ns);
        break;
    case MESSAGE_NOTE:
        recorder_note(session->recorder, message->process, "%s", text);
        break;
    case MESSAGE_WARNING:
        arrput(session->warnings, xstrdup(text));
        break;
    case MESSAGE_FAILURE:
        session_fail(session, &message->text);
        session->status.exit_status = message->exit_status ? message->exit_status : -1;
        break;
    case MESSAGE_STOPPED_TIME:
        session->status.stopped_time = message->stopped_ns;
        break;
    case MESSAGE_DETACHED:
        recorder_set_number(session->recorder, "detach_ns", message->held_ns);
        if (*text)
            recorder_note(session->recorder, 0, "the recording ended early: %s", text);
        end(session, *text ? text : session->reason ? session->reason : "the target ended");
        break;
    default:
        break;
    }
}

void session_read_messages(struct session *session)
{
    struct message message;
    int fds[CONTROL_FDS];
    enum session_phase phase = session->status.phase;
    enum control_result result = CONTROL_NOTHING;
    while (phase == session->status.phase &&
           (result = control_receive(session->control, 0, &message, fds)) == CONTROL_MESSAGE)
        handle_message(session, &message, fds);
    if (result != CONTROL_CLOSED)
        return;
    session->status.holder_gone = true;
    if (session->recorder) {
        struct error error;
        error_set(&error, "the holder (pid %d) was killed, so the hooks stay in the target; %s",
                  session->holder,
                  session->options->fast ? "they are idle, and the next attach removes them"
                                         : "it will die at its next allocation");
        session_fail(session, &error);
        end(session, "the holder was killed");
    }
}
