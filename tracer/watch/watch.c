/*
 * The life of a target:
 *
 *     found --> DUE --> STARTING --> RECORDING --> DONE --> forgotten, once the process is gone
 *                ^          |            |
 *                +----------+------------+  refused, or failed: again after a growing pause
 */
#include "tracer/watch/watch.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/containers.h"
#include "common/units.h"
#include "tracer/linux/proc.h"
#include "tracer/watch/folder.h"

#define SEARCH_INTERVAL SECOND
/* Between a fork and its exec, a child has its parent's name. */
#define SETTLING_TIME (100 * MILLISECOND)
#define LONGEST_PAUSE (600 * SECOND)
/* The holders of a watcher that was killed need a moment to let go. */
#define TAKEOVER_PATIENCE (10 * SECOND)
/* Attaching takes a core, so only so many start together, unless one is stuck for this long. */
#define STARTING_PATIENCE (3 * SECOND)
enum { MOST_STARTING = 4, MOST_FAILURES = 3 };

struct target {
    enum { DUE, STARTING, RECORDING, DONE } state;
    pid_t pid;
    int64_t start_ticks; /* tells it from a later process with its number */
    char name[17];
    int64_t found_at, due_at, pause;
    pid_t worker, holder;
    int reports;
    char *path;
    int64_t file_bytes;
    int failures;    /* after its recording had begun */
    bool ended_well; /* so its worker has said */
    bool has_been_logged;
};

struct watch {
    struct selector *selector;
    const struct worker_options *options;
    struct watch_log log;
    int folder, epoll;
    struct target **targets;
    int64_t next_search;
    struct watch_totals totals;
    bool stopping, has_new_file, warned_of_size, warned_of_number;
};

__attribute__((format(printf, 3, 4))) static void say(const struct watch *watch, bool is_problem,
                                                      const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *line = xvformat(format, arguments);
    va_end(arguments);
    watch->log.write(watch->log.context, is_problem, line);
}

static bool has_worker(const struct target *target)
{
    return target->state == STARTING || target->state == RECORDING;
}

static bool is_alive(const struct target *target)
{
    return proc_start_ticks(target->pid) == target->start_ticks && proc_live_thread(target->pid);
}

/* ---- Finding targets */

static bool is_known(void *context, pid_t pid)
{
    const struct watch *watch = context;
    FOR_EACH (target, watch->targets)
        if ((*target)->pid == pid || (*target)->worker == pid || (*target)->holder == pid)
            return true;
    return false;
}

/* Whether it is the watcher, descends from it, or under --follow descends from a target. */
static bool is_ours_or_followed(const struct watch *watch, pid_t pid)
{
    struct proc_status status;
    for (; pid > 1 && pid != getpid() && proc_status(pid, &status); pid = status.parent)
        FOR_EACH (target, watch->targets)
            if (watch->options->trace.follow && (*target)->pid == status.parent &&
                (*target)->state != DONE && !(*target)->has_been_logged)
                return true;
    return pid == getpid();
}

static void add_target(struct watch *watch, pid_t pid, int64_t due_at)
{
    if (arrlen(watch->targets) >= WATCH_MOST_TARGETS) {
        if (!watch->warned_of_number)
            say(watch, true, "more than %d processes match, and the rest are not recorded",
                WATCH_MOST_TARGETS);
        watch->warned_of_number = true;
        return;
    }
    struct target *target = xcalloc(1, sizeof *target);
    *target = (struct target){.pid = pid,
                              .start_ticks = proc_start_ticks(pid),
                              .found_at = clock_now(),
                              .due_at = due_at,
                              .pause = SECOND / 2};
    proc_thread_name(pid, pid, target->name);
    arrput(watch->targets, target);
}

static void search(struct watch *watch)
{
    for (ptrdiff_t i = arrlen(watch->targets) - 1; i >= 0; i--) {
        struct target *target = watch->targets[i];
        if (has_worker(target) || is_alive(target))
            continue;
        free(target);
        arrdel(watch->targets, (size_t)i);
    }
    pid_t *found = selector_find(watch->selector, is_known, watch);
    FOR_EACH (pid, found) {
        struct proc_status status;
        if (!is_known(watch, *pid) && proc_status(*pid, &status) && !status.kernel_thread &&
            strncmp(status.name, "alloctrace-", strlen("alloctrace-")) != 0 &&
            proc_live_thread(*pid) && !is_ours_or_followed(watch, *pid))
            add_target(watch, *pid, clock_now() + SETTLING_TIME);
    }
    arrfree(found);
}

/* ---- Workers */

static void log_failure(struct watch *watch, struct target *target, const char *cause)
{
    if (target->has_been_logged)
        return;
    target->has_been_logged = true;
    watch->totals.refused++;
    say(watch, true, "%s (pid %d) is not being recorded: %s", target->name, target->pid, cause);
}

static void try_later(struct target *target)
{
    target->state = DUE;
    target->pause = target->pause < LONGEST_PAUSE / 2 ? target->pause * 2 : LONGEST_PAUSE;
    target->due_at = clock_now() + target->pause;
}

static void fork_worker(struct watch *watch, struct target *target)
{
    int ends[2] = {-1, -1};
    sigset_t all, old;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &old);
    pid_t watcher = getpid();
    pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) == 0
                    ? fork()
                    : -1;
    if (pid == 0) {
        worker_run(watch->options, target->pid, watcher, ends[1]);
        _exit(0);
    }
    AUTO_FREE char *cause = xformat("cannot start a worker: %s", strerror(errno));
    sigprocmask(SIG_SETMASK, &old, NULL);
    memory_close_at(&ends[1]);
    if (pid < 0) {
        memory_close_at(&ends[0]);
        log_failure(watch, target, cause);
        try_later(target);
        return;
    }
    target->state = STARTING;
    target->due_at = clock_now();
    target->worker = pid;
    target->reports = ends[0];
    target->ended_well = false;
    epoll_ctl(watch->epoll, EPOLL_CTL_ADD, ends[0],
              &(struct epoll_event){.events = EPOLLIN, .data.ptr = target});
}

static bool is_held_by_alloctrace(const struct proc_status *status)
{
    char name[17] = "";
    return status->tracer && proc_thread_name(status->tracer, status->tracer, name) &&
           strcmp(name, "alloctrace-hold") == 0;
}

static void start(struct watch *watch, struct target *target)
{
    struct proc_status status;
    char name[17] = "";
    proc_thread_name(target->pid, target->pid, name);
    if (!is_alive(target) || !proc_status(target->pid, &status) ||
        (target->due_at > target->found_at && strcmp(name, target->name) != 0)) {
        /* If it still matches under its new name, the next search finds it again. */
        target->state = DONE;
        target->start_ticks = -1;
    } else if (is_held_by_alloctrace(&status) &&
               clock_now() < target->found_at + TAKEOVER_PATIENCE) {
        target->due_at = clock_now() + SETTLING_TIME;
    } else {
        fork_worker(watch, target);
    }
}

/* Returns when the next target is due. */
static int64_t start_due_targets(struct watch *watch)
{
    int64_t now = clock_now(), next = INT64_MAX;
    int starting = 0;
    FOR_EACH (target, watch->targets)
        starting += (*target)->state == STARTING && now < (*target)->due_at + STARTING_PATIENCE;
    FOR_EACH (each, watch->targets) {
        struct target *target = *each;
        if (target->state == DUE && target->due_at <= now && starting < MOST_STARTING) {
            start(watch, target);
            starting += target->state == STARTING;
        }
        if (target->state == DUE && target->due_at > now && target->due_at < next)
            next = target->due_at;
    }
    return next;
}

static void note_file(struct watch *watch, struct target *target,
                      const struct worker_report *report)
{
    if (target->state == STARTING) {
        struct proc_status status;
        target->holder = proc_status(target->pid, &status) ? status.tracer : 0;
        target->state = RECORDING;
        watch->totals.recorded++;
        say(watch, false, "recording %s (pid %d) into %s", target->name, target->pid, report->text);
    }
    watch->has_new_file |= !target->path || strcmp(target->path, report->text) != 0;
    watch->totals.folder_bytes += report->bytes - target->file_bytes;
    target->file_bytes = report->bytes;
    free(target->path);
    target->path = xstrdup(report->text);
}

static void act_on_report(struct watch *watch, struct target *target,
                          const struct worker_report *report)
{
    switch (report->type) {
    case WORKER_FILE:
        note_file(watch, target, report);
        break;
    case WORKER_NEWS:
    case WORKER_WARNING:
        say(watch, report->type == WORKER_WARNING, "%s (pid %d): %s", target->name, target->pid,
            report->text);
        break;
    case WORKER_FAILED:
        /* A process that ends as it is attached to is no news. */
        if (is_alive(target) && !watch->stopping)
            log_failure(watch, target, report->text);
        break;
    case WORKER_ENDED:
        target->ended_well = true;
        if (target->path)
            say(watch, false, "%s (pid %d): %s; its last file is %s", target->name, target->pid,
                report->text, target->path);
        break;
    }
}

static void end_worker(struct watch *watch, struct target *target)
{
    int status = 0;
    epoll_ctl(watch->epoll, EPOLL_CTL_DEL, target->reports, NULL);
    close(target->reports);
    waitpid(target->worker, &status, 0);
    if (WIFSIGNALED(status)) {
        AUTO_FREE char *cause =
            xformat("its worker was ended by a signal (%s)", strsignal(WTERMSIG(status)));
        log_failure(watch, target, cause);
    }
    target->failures += target->state == RECORDING && !target->ended_well;
    if (target->ended_well || target->failures >= MOST_FAILURES)
        target->state = DONE;
    else
        try_later(target);
    free(target->path);
    target->path = NULL;
    target->worker = target->holder = 0;
    target->file_bytes = 0;
    watch->has_new_file = true;
}

static void read_reports(struct watch *watch)
{
    struct epoll_event events[64];
    int count = epoll_wait(watch->epoll, events, COUNT_OF(events), 0);
    for (int i = 0; i < count; i++) {
        struct target *target = events[i].data.ptr;
        struct worker_report report;
        ssize_t size;
        while ((size = recv(target->reports, &report, sizeof report, 0)) > 0)
            act_on_report(watch, target, &report);
        if (size == 0 || errno != EAGAIN)
            end_worker(watch, target);
    }
}

/* ---- The folder */

/* Leaves room for the open files to grow, and to be copied when they rotate. */
static void keep_folder_small(struct watch *watch)
{
    int64_t keep = watch->options->keep_bytes, open_bytes = 0;
    FOR_EACH (target, watch->targets)
        open_bytes += (*target)->file_bytes;
    int64_t aim = keep - keep / 8 - (open_bytes < keep / 4 ? open_bytes : keep / 4);
    if (!watch->has_new_file && watch->totals.folder_bytes <= aim)
        return;
    watch->has_new_file = false;
    watch->totals.folder_bytes = folder_prune(watch->options->folder, aim, aim + keep / 16);
    FOR_EACH (target, watch->targets)
        if (open_bytes > keep / 2 && (*target)->state == RECORDING)
            kill((*target)->worker, WORKER_SHRINK_SIGNAL);
    if (watch->totals.folder_bytes > keep && !watch->warned_of_size) {
        watch->warned_of_size = true;
        say(watch, true,
            "the files that are being recorded take %s, which is more than --keep; raise it, or "
            "use a larger --sample",
            units_size(watch->totals.folder_bytes).text);
    }
}

/* ---- The whole */

struct watch *watch_new(struct selector *selector, const struct worker_options *options,
                        struct watch_log log, struct error *error)
{
    int folder = folder_claim(options->folder, error);
    if (folder < 0)
        return NULL;
    struct watch *watch = xcalloc(1, sizeof *watch);
    *watch = (struct watch){.selector = selector,
                            .options = options,
                            .log = log,
                            .folder = folder,
                            .epoll = epoll_create1(EPOLL_CLOEXEC),
                            .has_new_file = true};
    FOR_EACH (pid, selector->pids) {
        if (!proc_live_thread(*pid)) {
            watch->totals.refused++;
            say(watch, true, "there is no process %d; find its number with pgrep", *pid);
        } else if (!is_known(watch, *pid)) {
            add_target(watch, *pid, 0);
        }
    }
    FOR_EACH (cgroup, selector->cgroups)
        if (!selector_cgroup_exists(*cgroup))
            say(watch, true,
                "there is no cgroup %s yet; /proc/PID/cgroup names that of a running process",
                *cgroup);
    return watch;
}

int watch_descriptor(const struct watch *watch)
{
    return watch->epoll;
}

int watch_step(struct watch *watch)
{
    int64_t folder_bytes = watch->totals.folder_bytes;
    read_reports(watch);
    if (watch->has_new_file || watch->totals.folder_bytes > folder_bytes)
        keep_folder_small(watch);
    if (watch->stopping)
        return SEARCH_INTERVAL / MILLISECOND;
    if (clock_now() >= watch->next_search) {
        search(watch);
        watch->next_search = clock_now() + SEARCH_INTERVAL;
    }
    int64_t next = start_due_targets(watch);
    int64_t wait = (next < watch->next_search ? next : watch->next_search) - clock_now();
    return wait > 0 ? (int)(wait / MILLISECOND) + 1 : 0;
}

void watch_stop(struct watch *watch, bool reached_duration)
{
    watch->stopping = true;
    FOR_EACH (target, watch->targets)
        if (has_worker(*target)) {
            kill((*target)->worker, reached_duration ? WORKER_DURATION_SIGNAL : SIGTERM);
            kill((*target)->worker, SIGCONT);
        }
}

bool watch_is_over(const struct watch *watch)
{
    FOR_EACH (target, watch->targets)
        if (has_worker(*target) ||
            (!watch->stopping && (*target)->state == DUE && !(*target)->has_been_logged))
            return false;
    return watch->stopping || !(watch->selector->names || watch->selector->cgroups);
}

struct watch_recording *watch_recordings(const struct watch *watch)
{
    struct watch_recording *recordings = NULL;
    FOR_EACH (target, watch->targets)
        if ((*target)->state == RECORDING)
            arrput(recordings,
                   ((struct watch_recording){(*target)->pid, (*target)->name, (*target)->path}));
    return recordings;
}

struct watch_totals watch_totals(const struct watch *watch)
{
    return watch->totals;
}

void watch_free(struct watch *watch)
{
    FOR_EACH (target, watch->targets)
        free(*target);
    arrfree(watch->targets);
    close(watch->epoll);
    close(watch->folder);
    free(watch);
}
