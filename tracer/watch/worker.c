#include "tracer/watch/worker.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/units.h"
#include "db/series.h"
#include "tracer/linux/cgroup.h"
#include "tracer/linux/proc.h"
#include "tracer/linux/self.h"
#include "tracer/recorder/session.h"

#define PAUSE_AFTER_FAILED_ROTATION (10 * SECOND)
/* A file is rotated for its size when it passes this share of --keep. */
enum { FILES_IN_KEEP = 8, LEAST_FREE_BYTES = 1 << 20 };

/* Past either, a new file leaves out the stacks that no live block has. */
enum { MOST_NODES = 1 << 18, KEEP_BYTES_PER_NODE = 512 };

struct worker {
    const struct worker_options *options;
    struct trace_options trace;
    int reports, signals;
    char name[17];
    struct session *session;
    const struct session_status *status;
    struct trigger trigger;

    int64_t last_stamp; /* in the name of the newest file */
    char *path;         /* as last reported, and the size of its database then */
    int64_t file_size;
    int64_t first_size; /* what the file took as it began */
    int64_t rotate_at;  /* on the monotonic clock, as is the next */
    int64_t earliest_rotation;
    int64_t rotations; /* how many have been asked for */
    bool is_asked_to_shrink;
};

/* A watcher that has been stopped must not hold the recording up, so a report may be lost. */
static void report(const struct worker *worker, int type, int64_t bytes, const char *text)
{
    struct worker_report packet = {.type = (unsigned)type, .bytes = bytes};
    snprintf(packet.text, sizeof packet.text, "%s", text);
    send(worker->reports, &packet, offsetof(struct worker_report, text) + strlen(packet.text) + 1,
         MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Its name sorts after the last one's, even if the clock has been set back. */
static char *next_path(struct worker *worker)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t stamp = now.tv_sec * 1000 + now.tv_nsec / MILLISECOND;
    worker->last_stamp = stamp > worker->last_stamp ? stamp : worker->last_stamp + 1;
    return series_path(worker->options->folder, worker->name, worker->trace.pid,
                       worker->last_stamp);
}

static void report_file(struct worker *worker)
{
    const struct session_status *status = worker->status;
    bool is_new = !worker->path || strcmp(worker->path, status->path) != 0;
    if (!is_new && worker->file_size == status->file_size)
        return;
    if (is_new) {
        free(worker->path);
        worker->path = xstrdup(status->path);
        worker->first_size = status->file_size;
        worker->earliest_rotation = 0;
        worker->is_asked_to_shrink = false;
    }
    worker->file_size = status->file_size;
    report(worker, WORKER_FILE, series_bytes(worker->path), worker->path);
}

/* What carries over is copied, so a new file helps only once the old one has doubled. */
static bool is_too_large(const struct worker *worker)
{
    const struct worker_options *options = worker->options;
    int64_t size = worker->status->file_size;
    return size > 2 * worker->first_size &&
           (worker->is_asked_to_shrink || size > options->keep_bytes / FILES_IN_KEEP ||
            (options->trace.max_size && size > options->trace.max_size));
}

static void rotate_if_due(struct worker *worker)
{
    int64_t now = clock_now();
    /* `alloctrace scan FILE` looks for its answer in the file that it was given. */
    if (worker->status->scans_running)
        return;
    if (worker->status->rotations < worker->rotations || now < worker->earliest_rotation ||
        (now < worker->rotate_at && !is_too_large(worker)))
        return;
    AUTO_FREE char *path = next_path(worker);
    session_rotate(worker->session, path,
                   (size_t)MIN(worker->options->keep_bytes / KEEP_BYTES_PER_NODE, MOST_NODES));
    worker->rotations++;
    /* A sleeping recorder is a little late each time, which must not add up. */
    int64_t period = worker->options->rotate_ns;
    bool is_on_time = now >= worker->rotate_at && now - worker->rotate_at < period;
    worker->rotate_at = (is_on_time ? worker->rotate_at : now) + period;
    worker->earliest_rotation = now + PAUSE_AFTER_FAILED_ROTATION;
}

static void scan_if_due(struct worker *worker)
{
    int64_t rss = worker->status->largest_rss, now = clock_now();
    if (trigger_wants_limit(&worker->trigger, rss, now)) {
        struct memory_room room;
        cgroup_memory_room(worker->trace.pid, &room);
        trigger_note_limit(&worker->trigger, room.limit, *room.cgroup ? room.limit - room.bytes : 0,
                           rss, now);
    }
    if (worker->status->scans_running || !trigger_fires(&worker->trigger, rss, now))
        return;
    AUTO_FREE char *news = xformat("scanning, since RSS has reached %s", units_size(rss).text);
    report(worker, WORKER_NEWS, 0, news);
    session_scan(worker->session, (union scan_order){0});
}

static void read_signals(struct worker *worker)
{
    struct signalfd_siginfo info;
    while (read(worker->signals, &info, sizeof info) == sizeof info) {
        int number = (int)info.ssi_signo;
        if (number == WORKER_SHRINK_SIGNAL)
            worker->is_asked_to_shrink = true;
        else if (number == WORKER_DURATION_SIGNAL)
            session_stop(worker->session, "--duration was reached");
        else if (number == SCAN_ORDER_SIGNAL)
            session_scan(worker->session, (union scan_order){.word = info.ssi_ptr});
        else
            session_stop(worker->session,
                         number == SIGUSR1 ? "it was stopped" : "it was interrupted");
    }
}

static void step(struct worker *worker)
{
    if (session_step(worker->session, worker->signals))
        read_signals(worker);
    if (worker->status->began)
        report_file(worker);
    for (char *warning; (warning = session_take_warning(worker->session)); free(warning))
        report(worker, WORKER_WARNING, 0, warning);
    if (worker->status->phase != SESSION_RECORDING)
        return;
    scan_if_due(worker);
    rotate_if_due(worker);
}

static int take_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    const int taken[] = {
        SIGTERM, SIGINT, SIGQUIT, SIGUSR1, WORKER_SHRINK_SIGNAL, WORKER_DURATION_SIGNAL};
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        sigaddset(&set, taken[i]);
    sigaddset(&set, SCAN_ORDER_SIGNAL);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

/* The file is made after the attach, which a full disk would waste at every try. */
static bool has_room(const char *folder, struct error *error)
{
    struct statvfs disk;
    return statvfs(folder, &disk) != 0 || !disk.f_blocks ||
           disk.f_bavail * disk.f_frsize >= LEAST_FREE_BYTES ||
           FAIL(error, "the disk of %s is full; make room there", folder);
}

static void record(struct worker *worker)
{
    worker->status = session_status(worker->session);
    worker->signals = take_signals();
    worker->rotate_at = clock_now() + worker->options->rotate_ns;
    while (worker->status->phase != SESSION_OVER)
        step(worker);
    if (worker->status->failed)
        report(worker, WORKER_FAILED, 0, worker->status->error.message);
    else
        report(worker, WORKER_ENDED, 0, worker->status->ended);
}

void worker_run(const struct worker_options *options, pid_t target, pid_t watcher, int reports)
{
    prctl(PR_SET_NAME, "alloctrace-work");
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != watcher)
        return;
    self_keep_descriptors(&reports, 1);
    struct worker worker = {.options = options, .trace = options->trace, .reports = reports};
    proc_thread_name(target, target, worker.name);
    worker.trigger.level = options->scan_at;
    worker.trace.pid = target;
    worker.trace.unattended = true;
    worker.trace.max_size = worker.trace.duration = 0;
    AUTO_FREE char *first_path = next_path(&worker);
    worker.trace.output = first_path;
    struct error error;
    if (!has_room(options->folder, &error) ||
        !(worker.session = session_new(&worker.trace, &error))) {
        report(&worker, WORKER_FAILED, 0, error.message);
        return;
    }
    record(&worker);
    session_free(worker.session);
    free(worker.path);
}
