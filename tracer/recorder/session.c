#include "tracer/recorder/session.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/containers.h"
#include "db/write/file.h"
#include "tracer/holder/holder.h"
#include "tracer/recorder/events.h"
#include "tracer/recorder/hooks/plan.h"
#include "tracer/recorder/recording.h"

#define COMMIT_INTERVAL (500 * MILLISECOND)
/* When sites change by the hundred thousand, rewriting them must not take all of the time. */
#define INTERVAL_PER_ROW (10 * MICROSECOND)
enum { EVENTS_AT_A_TIME = 4096, IDLE_MS = 10, SAMPLED_IDLE_MS = 100, OVER_MS = 100 };

struct session *session_new(const struct trace_options *options, struct error *error)
{
    if (!proc_is_ours()) {
        error_set(error, "cannot record: /proc is missing, or is another PID namespace's; mount "
                         "it with 'mount -t proc proc /proc'");
        return NULL;
    }
    if (options->output && !writer_file_check(options->output, options->force, error))
        return NULL;
    int control;
    pid_t holder = holder_start(options, &control, error);
    if (holder < 0)
        return NULL;
    struct session *session = xcalloc(1, sizeof *session);
    *session = (struct session){
        .options = options, .status.exit_status = -1, .holder = holder, .control = control};
    return session;
}

int session_descriptor(const struct session *session)
{
    return session->control;
}

static void tell_holder(const struct session *session, enum message_type type, uint32_t process)
{
    control_send(session->control, &(struct message){.type = type, .process = process}, NULL);
}

void session_stop(struct session *session, const char *reason)
{
    if (session->reason || session->status.phase == SESSION_OVER)
        return;
    session->reason = reason;
    tell_holder(session, MESSAGE_DETACH, 0);
}

void session_fail(struct session *session, const struct error *error)
{
    if (!session->status.failed)
        session->status.error = *error;
    session->status.failed = true;
    session_stop(session, "an error");
}

void session_commit(struct session *session)
{
    struct recorder *recorder = session->recorder;
    int64_t rows_before = writer_rows_added(recorder->writer);
    FOR_EACH (process, session->processes)
        process_flush(*process);
    int64_t interval = (writer_rows_added(recorder->writer) - rows_before) * INTERVAL_PER_ROW;
    recorder_set_number(recorder, "stopped_ns", session->status.stopped_time);
    recorder_commit(recorder);
    session->next_commit =
        recorder->clock.now + (interval > COMMIT_INTERVAL ? interval : COMMIT_INTERVAL);
}

void session_collect_warnings(struct session *session)
{
    FOR_EACH (warning, session->recorder->warnings)
        arrput(session->warnings, *warning);
    arrfree(session->recorder->warnings);
}

static void check_limits(struct session *session)
{
    const struct trace_options *options = session->options;
    struct recorder *recorder = session->recorder;
    struct error error;
    if (writer_has_failed(recorder->writer, &error)) {
        session_fail(session, &error);
        recorder->discards = true;
    }
    if (options->duration && recorder->clock.now - session->begun_at >= options->duration)
        session_stop(session, "--duration was reached");
    if (!options->max_size || recorder->discards)
        return;
    int64_t waiting = recorder->books.rows.waiting * WRITER_USUAL_ROW_BYTES;
    if (writer_expected_size(recorder->writer) + waiting < options->max_size)
        return;
    session_commit(session);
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
    int timeout = session->options->sample_bytes ? SAMPLED_IDLE_MS : IDLE_MS;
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
    if (session->recorder && session->status.began) {
        if (session->recorder->clock.now >= session->next_commit)
            session_commit(session);
        check_limits(session);
        update_status(session);
        session_collect_warnings(session);
    }
    struct pollfd sources[] = {{session->status.holder_gone ? -1 : session->control, POLLIN, 0},
                               {session->recorder ? session->recorder->wake_fd : -1, POLLIN, 0},
                               {wake_fd, POLLIN, 0}};
    if (poll(sources, COUNT_OF(sources), timeout) > 0 && sources[0].revents)
        session_read_messages(session);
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
    close(session->control);
    while (waitpid(session->holder, NULL, 0) < 0 && errno == EINTR) {
    }
    for (char *warning; (warning = session_take_warning(session));)
        free(warning);
    arrfree(session->warnings);
    free(session->status.path);
    free(session->status.name);
    free(session);
}
