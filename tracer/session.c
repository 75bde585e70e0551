#include "tracer/session.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/containers.h"
#include "db/writer_file.h"
#include "tracer/holder/holder.h"
#include "tracer/recorder/events.h"
#include "tracer/recorder/plan.h"

#define COMMIT_INTERVAL (500 * MILLISECOND)
enum { EVENTS_AT_A_TIME = 4096, IDLE_MS = 10, OVER_MS = 100 };

struct session {
    const struct trace_options *options;
    struct session_status status;
    pid_t holder;
    int link;
    struct recorder *recorder; /* NULL before the first step, and when it is over */
    struct process **processes;
    char **warnings;
    const char *reason; /* why it is ending */
    int64_t begun_at, next_commit;
};

struct session *session_new(const struct trace_options *options, struct error *error)
{
    if (options->output && !writer_file_check(options->output, options->force, error))
        return NULL;
    int link;
    pid_t holder = holder_start(options, &link, error);
    if (holder < 0)
        return NULL;
    struct session *session = xcalloc(1, sizeof *session);
    *session = (struct session){
        .options = options, .status.exit_status = -1, .holder = holder, .link = link};
    return session;
}

int session_descriptor(const struct session *session)
{
    return session->link;
}

static void tell_holder(const struct session *session, enum message_type type, uint32_t process)
{
    link_send(session->link, &(struct message){.type = type, .process = process}, NULL);
}

void session_stop(struct session *session, const char *reason)
{
    if (session->reason || session->status.phase == SESSION_OVER)
        return;
    session->reason = reason;
    tell_holder(session, MESSAGE_DETACH, 0);
}

static void fail(struct session *session, const struct error *error)
{
    if (!session->status.failed)
        session->status.error = *error;
    session->status.failed = true;
    session_stop(session, "an error");
}

static void commit(struct session *session)
{
    struct recorder *recorder = session->recorder;
    FOR_EACH (process, session->processes)
        process_flush(*process);
    recorder_set_number(recorder, "stopped_ns", session->status.stopped_time);
    recorder_commit(recorder);
    session->next_commit = recorder->clock.now + COMMIT_INTERVAL;
}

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
        name_trace(session, message->pid);
    }
    struct message refusal = {.type = MESSAGE_REFUSAL};
    struct process *process = process_new(recorder, message, fds, &refusal.text);
    if (!process) {
        link_send(session->link, &refusal, NULL);
        return;
    }
    if (first)
        describe_recording(recorder, process);
    arrput(session->processes, process);
    plan_send(process, session->link);
}

/* The file is made only now, so that a recording that cannot begin replaces nothing. */
static void begin(struct session *session, int64_t held)
{
    const struct trace_options *options = session->options;
    struct recorder *recorder = session->recorder;
    struct error error;
    bool many_rows = options->fast && !options->sample_bytes && !options->min_lifetime;
    if (!writer_open(recorder->writer, session->status.path, options->force, many_rows, &error)) {
        fail(session, &error);
        return;
    }
    recorder->begun = session->status.began = true;
    recorder_set_number(recorder, "attach_ns", held);
    commit(session);
    writer_wait(recorder->writer);
    session->begun_at = recorder_now(recorder);
    session->status.phase = SESSION_RECORDING;
}

static void take_warnings(struct session *session)
{
    FOR_EACH (warning, session->recorder->warnings)
        arrput(session->warnings, *warning);
    arrfree(session->recorder->warnings);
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
    take_warnings(session);
    struct session_status *status = &session->status;
    recorder_set_number(recorder, "stopped_ns", status->stopped_time);
    status->events = recorder->events;
    status->lost_events = recorder->lost_events;
    status->duration = recorder_now(recorder);
    status->phase = SESSION_OVER;
    session->recorder = NULL;
    struct error error;
    if (!recorder_finish(recorder, reason, &error))
        fail(session, &error);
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
        process_finish(process, message->status);
        return;
    }
    /* Stacks that were sent before the change must be read by the libraries of their time. */
    events_read(process, UINT64_MAX, false);
    process->loader_events += (unsigned)message->status;
    modules_scan(&process->modules);
    plan_send(process, session->link);
}

static void handle_message(struct session *session, const struct message *message, const int *fds)
{
    const char *text = message->text.message;
    if (message->type == MESSAGE_COMMAND_END)
        session->status.exit_status = message->status;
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
        begin(session, (int64_t)message->size);
        break;
    case MESSAGE_NOTE:
        recorder_note(session->recorder, message->process, "%s", text);
        break;
    case MESSAGE_FAILURE:
        fail(session, &message->text);
        session->status.exit_status = message->status ? message->status : -1;
        break;
    case MESSAGE_STOPPED_TIME:
        session->status.stopped_time = (int64_t)message->size;
        break;
    case MESSAGE_DETACHED:
        recorder_set_number(session->recorder, "detach_ns", (int64_t)message->size);
        if (*text)
            recorder_note(session->recorder, 0, "the recording ended early: %s", text);
        end(session, *text ? text : session->reason ? session->reason : "the target ended");
        break;
    default:
        break;
    }
}

static void read_messages(struct session *session)
{
    struct message message;
    int fds[LINK_FDS];
    enum session_phase phase = session->status.phase;
    enum link_result result = LINK_NOTHING;
    while (phase == session->status.phase &&
           (result = link_receive(session->link, 0, &message, fds)) == LINK_MESSAGE)
        handle_message(session, &message, fds);
    if (result != LINK_CLOSED)
        return;
    session->status.holder_gone = true;
    if (session->recorder) {
        struct error error;
        error_set(&error, "the holder (pid %d) was killed, so the hooks stay in the target; %s",
                  session->holder,
                  session->options->fast ? "they are idle, and the next attach removes them"
                                         : "it will die at its next allocation");
        fail(session, &error);
        end(session, "the holder was killed");
    }
}

static void check_limits(struct session *session)
{
    const struct trace_options *options = session->options;
    struct recorder *recorder = session->recorder;
    struct error error;
    if (writer_has_failed(recorder->writer, &error)) {
        fail(session, &error);
        recorder->discards = true;
    }
    if (options->duration && recorder->clock.now - session->begun_at >= options->duration)
        session_stop(session, "--duration was reached");
    if (!options->max_size || recorder->discards)
        return;
    int64_t waiting = recorder->books.rows.waiting * WRITER_USUAL_ROW_BYTES;
    if (writer_expected_size(recorder->writer) + waiting < options->max_size)
        return;
    commit(session);
    writer_wait(recorder->writer);
    if (writer_size(recorder->writer) >= options->max_size - options->max_size / 64) {
        session_stop(session, "--max-size was reached");
        recorder->discards = true;
    }
}

static void update_status(struct session *session)
{
    struct session_status *status = &session->status;
    status->events = session->recorder->events;
    status->duration = session->recorder->clock.now;
    status->file_size = writer_size(session->recorder->writer);
    status->live_bytes = 0;
    FOR_EACH (process, session->processes)
        status->live_bytes += (*process)->ledgers[KIND_HEAP].tally.total.live.bytes;
}

/* Returns how many milliseconds may pass before the next reading. */
static int read_events(struct session *session)
{
    int timeout = IDLE_MS;
    eventfd_read(session->recorder->wake_fd, &(eventfd_t){0});
    recorder_now(session->recorder);
    FOR_EACH (each, session->processes) {
        struct process *process = *each;
        struct receiver *receiver = &process->receiver;
        uint64_t tail = receiver->tail;
        /* Before the reading, so that any request that it misses rings. */
        __atomic_store_n(&receiver->view.shared->asleep, 1, __ATOMIC_SEQ_CST);
        uint64_t backlog = receive_backlog(receiver);
        events_read(process, EVENTS_AT_A_TIME, true);
        if (receiver->tail - tail < backlog && timeout)
            timeout = receiver->tail == tail;
        if (process->wants_rescan)
            tell_holder(session, MESSAGE_RESCAN, process->id);
        process->wants_rescan = false;
        process_tick(process);
    }
    return timeout;
}

bool session_step(struct session *session, int wake_fd)
{
    if (!session->recorder && session->status.phase == SESSION_STARTING) {
        session->recorder = recorder_new(session->options);
        if (session->options->pid)
            plan_prepare(session->recorder, session->options->pid);
        tell_holder(session, MESSAGE_BEGIN, 0);
    }
    int timeout = session->recorder ? read_events(session) : OVER_MS;
    if (session->status.phase == SESSION_RECORDING) {
        if (session->recorder->clock.now >= session->next_commit)
            commit(session);
        check_limits(session);
        update_status(session);
        take_warnings(session);
    }
    struct pollfd sources[] = {{session->status.holder_gone ? -1 : session->link, POLLIN, 0},
                               {session->recorder ? session->recorder->wake_fd : -1, POLLIN, 0},
                               {wake_fd, POLLIN, 0}};
    if (poll(sources, COUNT_OF(sources), timeout) > 0 && sources[0].revents)
        read_messages(session);
    return sources[2].revents;
}

void session_release_command(struct session *session)
{
    if (session->options->command)
        tell_holder(session, MESSAGE_BEGIN, 0);
}

const struct session_status *session_status(const struct session *session)
{
    return &session->status;
}

char *session_take_warning(struct session *session)
{
    if (!arrlen(session->warnings))
        return NULL;
    char *warning = session->warnings[0];
    arrdel(session->warnings, 0);
    return warning;
}

void session_free(struct session *session)
{
    close(session->link);
    while (waitpid(session->holder, NULL, 0) < 0 && errno == EINTR) {
    }
    for (char *warning; (warning = session_take_warning(session));)
        free(warning);
    arrfree(session->warnings);
    free(session->status.path);
    free(session->status.name);
    free(session);
}
