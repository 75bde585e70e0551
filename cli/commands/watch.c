/* alloctrace watch */
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/commands/watch_options.h"
#include "cli/daemon.h"
#include "cli/serve/service.h"
#include "common/clock.h"
#include "common/memory.h"
#include "common/units.h"
#include "tracer/linux/self.h"

struct watcher {
    struct watch_settings settings;
    struct watch *watch;
    struct service *service; /* NULL without --listen */
    int signals, daemon_parent;
    bool is_stopping;
};

static void write_log(void *settings, bool is_problem, const char *line)
{
    if (is_problem || !((const struct watch_settings *)settings)->record.quiet)
        command_say("%s%s", is_problem ? "warning: " : "", line);
}

/* SIGHUP is what a service manager sends for a reload, and there is nothing to reload. */
static int take_signals(void)
{
    static const int taken[] = {SIGINT, SIGQUIT, SIGTERM, SIGCHLD};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        sigaddset(&set, taken[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

static void stop(struct watcher *watcher, bool reached_duration)
{
    watcher->is_stopping = true;
    watch_stop(watcher->watch, reached_duration);
}

static void announce(const struct watch_settings *settings)
{
    const struct worker_options *worker = &settings->worker;
    struct statvfs disk;
    if (statvfs(worker->folder, &disk) == 0 && disk.f_blocks &&
        disk.f_blocks * disk.f_frsize < (uint64_t)worker->keep_bytes)
        command_say("warning: the disk of %s holds only %s, so it will fill; lower --keep",
                    worker->folder, units_size((int64_t)(disk.f_blocks * disk.f_frsize)).text);
    if (settings->record.quiet)
        return;
    command_say("watching, with files in %s: a new one every %s, and at most %s in all%s%s",
                worker->folder, units_time(worker->rotate_ns).text,
                units_size(worker->keep_bytes).text,
                *settings->endpoint.text ? "; listening on " : "", settings->endpoint.text);
    if (settings->record.daemon)
        command_say("end it with: kill %d", getpid());
}

/* With only -p there is no more to come once those have ended, but a scraper may still ask. */
static void serve(struct watcher *watcher)
{
    int64_t duration = watcher->settings.record.trace.duration;
    int64_t deadline = duration ? clock_now() + duration : INT64_MAX;
    for (;;) {
        int timeout_ms = watch_step(watcher->watch);
        if (watcher->service)
            service_step(watcher->service, watcher->watch);
        if (watch_is_over(watcher->watch) && (watcher->is_stopping || !watcher->service))
            return;
        int64_t left_ms = (deadline - clock_now()) / MILLISECOND;
        if (left_ms <= 0 && !watcher->is_stopping) {
            stop(watcher, true);
            continue;
        }
        struct pollfd sources[] = {
            {watcher->signals, POLLIN, 0},
            {watch_descriptor(watcher->watch), POLLIN, 0},
            {watcher->service ? service_descriptor(watcher->service) : -1, POLLIN, 0}};
        poll(sources, COUNT_OF(sources),
             left_ms > 0 && left_ms < timeout_ms ? (int)left_ms : timeout_ms);
        struct signalfd_siginfo info;
        while (sources[0].revents && read(watcher->signals, &info, sizeof info) == sizeof info)
            if (info.ssi_signo != SIGCHLD)
                stop(watcher, false);
    }
}

static bool begin(struct watcher *watcher, struct error *error)
{
    struct watch_settings *settings = &watcher->settings;
    if (settings->record.daemon && (watcher->daemon_parent = daemon_begin(EXIT_FAILED, error)) < 0)
        return false;
    self_keep_descriptors((int[]){STDERR_FILENO, watcher->daemon_parent}, 2);
    self_raise_limits();
    watcher->signals = take_signals();
    watcher->watch = watch_new(&settings->selector, &settings->worker,
                               (struct watch_log){write_log, settings}, error);
    if (watcher->watch && watch_is_over(watcher->watch))
        return FAIL(error, "there is nothing to watch");
    return watcher->watch &&
           (!*settings->endpoint.text ||
            (watcher->service = service_start(&settings->endpoint, settings->token_file, error)));
}

static int run(int argc, char **argv)
{
    struct watcher watcher = {.daemon_parent = -1};
    watch_options_parse(&watcher.settings, argc, argv);
    struct error error;
    int status = EXIT_OK;
    if (begin(&watcher, &error)) {
        announce(&watcher.settings);
        if (!daemon_release(&watcher.daemon_parent, EXIT_OK))
            stop(&watcher, false);
        serve(&watcher);
        struct watch_totals totals = watch_totals(watcher.watch);
        if (!watcher.is_stopping && totals.refused && !totals.recorded)
            status = EXIT_FAILED;
    } else {
        status = command_fail(&error);
    }
    if (watcher.service)
        service_stop(watcher.service);
    if (watcher.watch)
        watch_free(watcher.watch);
    watch_options_free(&watcher.settings);
    return status;
}

const struct command watch_command = {
    "watch", "(-p PID | --name NAME | --cgroup PATH)... --dir DIR [OPTION...]",
    "keep recording services, over days and restarts", run};
