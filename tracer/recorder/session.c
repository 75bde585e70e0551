#include "tracer/recorder/session.h"

#include <errno.h>
#include <libiberty/libiberty.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/containers.h"
#include "db/write/file.h"
#include "tracer/holder/holder.h"
#include "tracer/linux/self.h"
#include "tracer/recorder/events.h"
#include "tracer/recorder/recording.h"

enum { EVENTS_AT_A_TIME = 4096, IDLE_MS = 10, SAMPLED_IDLE_MS = 100, OVER_MS = 100 };

struct session {
    pid_t holder;
    struct recording recording;
};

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
    self_volunteer_for_oom_killer();
    struct session *session = xcalloc(1, sizeof *session);
    *session = (struct session){.holder = holder,
                                .recording = {.options = options,
                                              .control = control,
                                              .target_status = PROCESS_STATUS_UNKNOWN,
                                              .status.exit_status = -1}};
    return session;
}

int session_descriptor(const struct session *session)
{
    return session->recording.control;
}

void session_stop(struct session *session, const char *reason)
{
    recording_stop(&session->recording, reason);
}

void session_rotate(struct session *session, const char *path, size_t most_nodes)
{
    struct recording *recording = &session->recording;
    unattended_rotate(&recording->unattended, recording->recorder, recording->processes, path,
                      most_nodes);
}

void session_scan(struct session *session, union scan_order order)
{
    recording_scan(&session->recording, SCAN_ON_ORDER, order);
}

static void handle_exiting(struct recording *recording, const struct message *message,
                           const int *fds)
{
    const struct process *process = recording_find_process(recording, message->process);
    memory_close_at(&fds[1]);
    if (process && recording->status.began && fds[0] >= 0)
        scan_queue_add_exit(&recording->scans, process, fds[0]);
    else
        memory_close_at(&fds[0]);
}

static void handle_process_message(struct recording *recording, const struct message *message)
{
    struct process *process = recording_find_process(recording, message->process);
    if (!process)
        return;
    if (message->type == MESSAGE_MEMORY_USE) {
        process->last_memory_use = message->memory_use;
        return;
    }
    if (message->type == MESSAGE_PROCESS_END) {
        recording_end_process(recording, process, message->exit_status);
        return;
    }
    /* Stacks that were sent before the change must be read by the libraries of their time. */
    events_read(process, UINT64_MAX, false);
    plan_look(&process->plan, message->by_loader);
    plan_send(&process->plan, recording->control);
}

static char *describe_ending(int status, const char *killer)
{
    if (status < PROCESS_BY_SIGNAL)
        return xstrdup("the target ended");
    int number = control_plain_status(status) - 128;
    /* Real-time signals have no fixed names. */
    return strsigno(number) ? xformat("the target ended, killed by %s%s", strsigno(number), killer)
                            : xformat("the target ended, killed by signal %d", number);
}

/* `why` is the holder's reason, or "". With no reason on either side, nothing was left to trace. */
static void end_after_detach(struct recording *recording, const char *why)
{
    int status = recording->target_status;
    if (!*why && !recording->reason && status < 0 && proc_live_thread(recording->status.pid))
        why = "the target could no longer be traced, and runs on";
    if (*why)
        recorder_gap(recording->recorder, 0, "the recording ended early: %s", why);
    AUTO_FREE char *ending = describe_ending(status, recording->killer);
    recording_end(recording, *why ? why : recording->reason ? recording->reason : ending);
}

static void handle_message(struct recording *recording, const struct message *message,
                           const int *fds)
{
    const char *text = message->text.message;
    /* If its trace could not be made, the command was killed before it ran, and has no status. */
    if (message->type == MESSAGE_COMMAND_END &&
        (recording->status.began || !recording->status.failed))
        recording->status.exit_status = control_plain_status(message->exit_status);
    if (!recording->recorder)
        return;
    switch (message->type) {
    case MESSAGE_PROCESS:
        recording_add_process(recording, message, fds);
        break;
    case MESSAGE_SCAN:
    case MESSAGE_MEMORY_USE:
    case MESSAGE_PROCESS_END:
        handle_process_message(recording, message);
        break;
    case MESSAGE_EXITING:
        handle_exiting(recording, message, fds);
        break;
    case MESSAGE_ATTACHED:
        recording_begin(recording, message->held_ns);
        break;
    case MESSAGE_NOTE:
        recorder_gap(recording->recorder, message->process, "%s", text);
        break;
    case MESSAGE_WARNING:
        arrput(recording->warnings, xstrdup(text));
        break;
    case MESSAGE_FAILURE:
        recording_fail(recording, &message->text);
        recording->status.exit_status = message->exit_status ? message->exit_status : -1;
        break;
    case MESSAGE_STOPPED_TIME:
        recording->status.stopped_time = message->stopped_ns;
        break;
    case MESSAGE_DETACHED:
        recorder_set_number(recording->recorder, "detach_ns", message->held_ns);
        end_after_detach(recording, text);
        break;
    default:
        break;
    }
}

/* Acts on what the holder has sent, up to any change of phase. */
static void read_messages(struct session *session)
{
    struct recording *recording = &session->recording;
    struct message message;
    int fds[CONTROL_FDS];
    enum session_phase phase = recording->status.phase;
    enum control_result result = CONTROL_NOTHING;
    while (phase == recording->status.phase &&
           (result = control_receive(recording->control, 0, &message, fds)) == CONTROL_MESSAGE)
        handle_message(recording, &message, fds);
    if (result != CONTROL_CLOSED)
        return;
    recording->status.holder_gone = true;
    if (recording->recorder) {
        struct error error;
        error_set(&error,
                  "the holder (pid %d) was killed, so the hooks stay in the target; they are idle, "
                  "and the next attach removes them",
                  session->holder);
        recording_fail(recording, &error);
        recording_end(recording, "the holder was killed");
    }
}

/* Returns how many milliseconds may pass before the next reading. */
static int read_events(struct recording *recording)
{
    int timeout_ms = recording->options->sample_bytes ? SAMPLED_IDLE_MS : IDLE_MS;
    eventfd_read(recording->recorder->wake_fd, &(eventfd_t){0});
    recorder_now(recording->recorder);
    FOR_EACH (each, recording->processes) {
        struct process *process = *each;
        struct receiver *receiver = &process->receiver;
        uint64_t tail = receiver->tail;
        /* Set before the reading, so that any request which comes too late rings the doorbell. */
        __atomic_store_n(&receiver->view.shared->asleep, 1, __ATOMIC_SEQ_CST);
        uint64_t backlog = receive_backlog(receiver);
        events_read(process, EVENTS_AT_A_TIME, true);
        /* With more to read there is no waiting, unless a slot that is not filled is in the way. */
        bool stuck = receiver->tail == tail;
        if (receiver->tail - tail < backlog && timeout_ms > 0)
            timeout_ms = stuck ? 1 : 0;
        if (process->plan.wants_rescan)
            recording_tell_holder(recording, MESSAGE_RESCAN, process->id);
        process->plan.wants_rescan = false;
        process_tick(process);
    }
    if (recording->options->unattended) {
        int sleep_ms = unattended_sleep_ms(&recording->unattended, recording->recorder, timeout_ms);
        timeout_ms = timeout_ms > 1 ? sleep_ms : timeout_ms;
    }
    return timeout_ms;
}

bool session_step(struct session *session, int wake_fd)
{
    struct recording *recording = &session->recording;
    if (!recording->recorder && recording->status.phase == SESSION_STARTING) {
        recording->recorder = recorder_new(recording->options);
        if (recording->options->pid)
            plan_prepare(recording->recorder, recording->options->pid);
        recording_tell_holder(recording, MESSAGE_BEGIN, 0);
    }
    int timeout = recording->recorder ? read_events(recording) : OVER_MS;
    if (recording->recorder && recording->status.began)
        recording_tick(recording);
    struct pollfd sources[] = {{recording->status.holder_gone ? -1 : recording->control, POLLIN, 0},
                               {recording->recorder ? recording->recorder->wake_fd : -1, POLLIN, 0},
                               {wake_fd, POLLIN, 0}};
    if (poll(sources, COUNT_OF(sources), timeout) > 0 && sources[0].revents)
        read_messages(session);
    return sources[2].revents;
}

void session_release_command(struct session *session)
{
    if (session->recording.options->command)
        recording_tell_holder(&session->recording, MESSAGE_BEGIN, 0);
}

const struct session_status *session_status(const struct session *session)
{
    return &session->recording.status;
}

char *session_take_warning(struct session *session)
{
    if (!arrlen(session->recording.warnings))
        return NULL;
    char *warning = session->recording.warnings[0];
    arrdel(session->recording.warnings, 0);
    return warning;
}

void session_free(struct session *session)
{
    close(session->recording.control);
    while (waitpid(session->holder, NULL, 0) < 0 && errno == EINTR) {
    }
    for (char *warning; (warning = session_take_warning(session));)
        free(warning);
    arrfree(session->recording.warnings);
    free(session->recording.status.path);
    free(session->recording.status.name);
    free(session);
}
