/* alloctrace -p PID, and alloctrace -- COMMAND. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/commands/record_output.h"
#include "cli/daemon.h"
#include "common/clock.h"
#include "common/memory.h"
#include "tracer/linux/self.h"

/* A command that got the same signal as we did is given this long to act on it. */
#define COMMAND_PATIENCE (500 * MILLISECOND)

struct recording {
    struct record_settings settings;
    struct session *session;
    const struct session_status *status;
    struct status_line line;
    int signals, daemon_pipe;
    pid_t browser;
    int ending_signal;
    int64_t suspend_at;
};

static int failure_status(const struct recording *recording)
{
    return recording->settings.trace.command ? EXIT_LAUNCH_FAILED : EXIT_FAILED;
}

static void release_parent(struct recording *recording, int status)
{
    if (!daemon_release(&recording->daemon_pipe, status))
        session_stop(recording->session, "it was interrupted");
}

static void take_signals(struct recording *recording)
{
    static const int taken[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGTSTP, SIGCHLD};
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SCAN_ORDER_SIGNAL);
    for (size_t i = 0; i < COUNT_OF(taken); i++) {
        struct sigaction old;
        sigaction(taken[i], NULL, &old);
        if (taken[i] != SIGHUP || old.sa_handler != SIG_IGN) /* as under nohup */
            sigaddset(&set, taken[i]);
    }
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGTSTP, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    recording->signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

static void on_signal(struct recording *recording, const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;
    bool command_runs = recording->settings.trace.command && recording->status->exit_status < 0;
    if (number == SIGCHLD) {
        if (recording->browser && waitpid(recording->browser, NULL, WNOHANG) > 0) {
            recording->browser = 0;
            recording->ending_signal = SIGINT;
            session_stop(recording->session, "the browser was closed");
        }
    } else if (number == SIGTSTP) {
        /* A command may allocate in its own handler, and needs us for that. */
        recording->suspend_at = clock_now() + (command_runs ? COMMAND_PATIENCE / 2 : 0);
    } else if (number == SCAN_ORDER_SIGNAL) {
        session_scan(recording->session, (union scan_order){.word = info->ssi_ptr});
    } else if (number == SIGUSR1) {
        session_stop(recording->session, "it was stopped");
    } else if (!command_runs || number == SIGHUP || info->ssi_code != SI_KERNEL) {
        /* Keys at the terminal are the command's to act on. */
        recording->ending_signal = number;
        session_stop(recording->session, "it was interrupted");
    }
}

static void suspend(struct recording *recording)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTSTP);
    record_clear_status(&recording->line);
    recording->suspend_at = 0;
    raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

static void step(struct recording *recording)
{
    bool signalled = session_step(recording->session, recording->signals);
    struct signalfd_siginfo info;
    while (signalled && read(recording->signals, &info, sizeof info) == sizeof info)
        on_signal(recording, &info);
    if (recording->suspend_at && clock_now() >= recording->suspend_at)
        suspend(recording);
    for (char *warning;
         !recording->browser && (warning = session_take_warning(recording->session));) {
        record_clear_status(&recording->line);
        if (!recording->settings.quiet)
            command_say("warning: %s", warning);
        free(warning);
    }
}

static void open_browser(struct recording *recording)
{
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    char *arguments[] = {"alloctrace", "view", "--", recording->status->path, NULL};
    int cause =
        posix_spawn(&recording->browser, "/proc/self/exe", NULL, &attributes, arguments, environ);
    if (cause)
        command_say("cannot open the browser: %s", strerror(cause));
    posix_spawnattr_destroy(&attributes);
}

static int final_status(struct recording *recording)
{
    const struct session_status *status = recording->status;
    if (status->failed && (!status->began || !recording->settings.trace.command))
        return status->exit_status >= 0 ? status->exit_status : failure_status(recording);
    if (!recording->settings.trace.command)
        return EXIT_OK;
    int64_t deadline = INT64_MAX;
    while (status->exit_status < 0 && !status->holder_gone && clock_now() < deadline) {
        if (recording->ending_signal && deadline == INT64_MAX)
            deadline = clock_now() + COMMAND_PATIENCE;
        step(recording);
    }
    if (status->failed || (status->exit_status < 0 && !recording->ending_signal))
        return EXIT_LAUNCH_FAILED;
    return status->exit_status >= 0 ? status->exit_status : 128 + recording->ending_signal;
}

static int record(struct recording *recording)
{
    const struct record_settings *settings = &recording->settings;
    const struct session_status *status = recording->status = session_status(recording->session);
    while (status->phase == SESSION_STARTING)
        step(recording);
    if (status->began) {
        if (!settings->quiet)
            record_print_start(settings, status);
        session_release_command(recording->session);
        release_parent(recording, EXIT_OK);
        if (settings->live)
            open_browser(recording);
    }
    while (status->phase == SESSION_RECORDING) {
        step(recording);
        if (!settings->quiet && !recording->browser)
            record_print_status(&recording->line, settings, status);
    }
    while (recording->browser && !recording->ending_signal)
        step(recording);
    record_clear_status(&recording->line);
    if (status->failed)
        command_say("%s", status->error.message);
    else if (status->began && !settings->quiet && !settings->daemon)
        record_print_summary(settings, status);
    else if (!status->began && !recording->ending_signal)
        command_say(
            "there is no trace: the recording ended before the command loaded an allocator");
    return final_status(recording);
}

static int run(int argc, char **argv)
{
    struct recording recording = {.daemon_pipe = -1};
    /* Descriptors that are closed must not be taken by ours, and must be closed for the command. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
    record_options_parse(&recording.settings, argc, argv);
    struct error error;
    int status = failure_status(&recording);
    if ((!recording.settings.daemon ||
         (recording.daemon_pipe = daemon_begin(status, &error)) >= 0) &&
        (recording.session = session_new(&recording.settings.trace, &error))) {
        int kept[] = {session_descriptor(recording.session), recording.daemon_pipe, STDERR_FILENO,
                      STDIN_FILENO, STDOUT_FILENO};
        self_keep_descriptors(kept, COUNT_OF(kept) - (recording.settings.live ? 0 : 2));
        self_raise_limits();
        take_signals(&recording);
        status = record(&recording);
        release_parent(&recording, status);
        session_free(recording.session);
    } else {
        command_say("%s", error.message);
    }
    record_options_free(&recording.settings);
    return status;
}

const struct command record_command = {
    NULL, "[OPTION...] -p PID\n       alloctrace [OPTION...] -- COMMAND [ARG...]",
    "Record a process's heap allocations, with their stacks, into an SQLite file.", run};
