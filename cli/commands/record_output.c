#include "cli/commands/record_output.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/commands/scan_recording.h"
#include "common/clock.h"
#include "common/containers.h"
#include "common/text.h"
#include "db/describe/describe.h"
#include "db/describe/notes.h"
#include "db/describe/overview.h"
#include "db/read/profile_load.h"

#define STATUS_INTERVAL (500 * MILLISECOND)
#define SUMMARY_PATIENCE (250 * MILLISECOND)
enum { TOP_SITES = 5, STOPPED_PERCENT_WORTH_TELLING = 15 };

void record_print_start(const struct record_settings *settings, const struct session_status *status)
{
    command_say("recording %s (pid %d) into %s%s", status->name, status->pid, status->path,
                settings->trace.pid && !settings->daemon ? "; Ctrl-C detaches" : "");
    AUTO_FREE char *path = text_quoted_for_shell(status->path);
    if (settings->daemon)
        command_say("end it with: alloctrace stop %s", path);
}

static int stopped_percent(int64_t stopped, int64_t time)
{
    int64_t percent = time > 0 ? stopped * 100 / time : 0;
    return percent < STOPPED_PERCENT_WORTH_TELLING ? 0 : percent > 99 ? 99 : (int)percent;
}

void record_print_status(struct status_line *line, const struct record_settings *settings,
                         const struct session_status *status)
{
    int64_t passed = status->duration - line->time;
    if (passed < STATUS_INTERVAL)
        return;
    struct winsize size = {0};
    if (tcgetpgrp(STDERR_FILENO) == getpgrp() && ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0) {
        int percent = stopped_percent(status->stopped_time - line->stopped_time, passed);
        AUTO_FREE char *advice =
            percent ? xformat(", stopped over %d%%: try --fast", percent) : xstrdup("");
        AUTO_FREE char *text = xformat(
            "%s events/s, %s%s live, file %s%s",
            units_count((status->events - line->events) * 1000 / (passed / MILLISECOND)).text,
            settings->trace.sample_bytes ? "~" : "", units_size(status->live_bytes).text,
            units_size(status->file_size).text, advice);
        /* With the cursor back at the start, a command's own output simply overwrites it. */
        fprintf(stderr, "\r%.*s\033[K\r", size.ws_col > 1 ? size.ws_col - 1 : 79, text);
        line->shown = true;
    }
    line->time = status->duration;
    line->events = status->events;
    line->stopped_time = status->stopped_time;
}

void record_clear_status(struct status_line *line)
{
    if (line->shown)
        fputs("\r\033[K", stderr);
    line->shown = false;
}

static void print_top_sites(const struct profile *profile)
{
    struct calltree *tree = calltree_new(profile, BOTTOM_UP, GROUP_LINE, METRIC_PEAK);
    struct call_node **sites = calltree_children(tree, calltree_root(tree));
    if (arrlen(sites))
        fprintf(stderr, "%12s %11s %13s  SITE\n", metric_table[METRIC_PEAK].heading,
                metric_table[METRIC_LIVE].heading, metric_table[METRIC_COUNT].heading);
    for (ptrdiff_t i = 0; i < arrlen(sites) && i < TOP_SITES; i++) {
        const struct figures *figures = &sites[i]->figures;
        struct place_text place = describe_place(sites[i], GROUP_LINE);
        AUTO_FREE char *site =
            xformat("%.100s%s%s", describe_name(sites[i]->frame, GROUP_LINE, false),
                    *place.text ? "  " : "", place.text);
        AUTO_FREE char *printable = text_printable(site);
        fprintf(stderr, "%12s %11s %13s  %s\n", describe_figure(profile, figures, METRIC_PEAK).text,
                describe_figure(profile, figures, METRIC_LIVE).text,
                describe_figure(profile, figures, METRIC_COUNT).text, printable);
    }
    calltree_free(tree);
}

static bool is_before(void *deadline, double done)
{
    (void)done;
    return clock_now() < *(const int64_t *)deadline;
}

static void print_rss(struct trace *trace)
{
    struct error error;
    AUTO_PROFILE struct profile *profile = profile_new();
    if (!(profile->summary = summary_load(trace, &error)))
        return;
    struct rss_account *accounts = rss_accounts(profile->summary, &profile->filter);
    if (accounts) {
        AUTO_FREE char *ends = overview_rss_ends(profile->summary, accounts);
        AUTO_FREE char *explained = overview_rss_explained(profile->summary, accounts);
        command_say("RSS %s; %s", ends, explained);
    }
    arrfree(accounts);
    rss_add_caveats(profile);
    FOR_EACH (caveat, profile->caveats) {
        AUTO_FREE char *sentence = notes_sentence(caveat);
        command_say("warning: %s", sentence);
    }
}

/* With very many stacks it is left out, so that the recording ends promptly. */
static void print_profile(const char *path)
{
    struct error error;
    AUTO_TRACE struct trace *trace = trace_open(path, &error);
    if (!trace)
        return;
    print_rss(trace);
    trace_set_progress(trace,
                       (struct progress){is_before, &(int64_t){clock_now() + SUMMARY_PATIENCE}});
    AUTO_PROFILE struct profile *profile = profile_load(trace, &FILTER_ALL, &error);
    if (!profile || !profile->total.count)
        return;
    const struct figures *total = &profile->total;
    command_say("%s blocks and %s allocated; %s at the peak, %s live at the end",
                describe_figure(profile, total, METRIC_COUNT).text,
                describe_figure(profile, total, METRIC_BYTES).text,
                describe_figure(profile, total, METRIC_PEAK).text,
                describe_figure(profile, total, METRIC_LIVE).text);
    print_top_sites(profile);
}

void record_print_summary(const struct record_settings *settings,
                          const struct session_status *status)
{
    struct stat file = {0};
    stat(status->path, &file);
    command_say("%s event%s in %s, %s on disk", units_count(status->events).text,
                status->events == 1 ? "" : "s", units_time(status->duration).text,
                units_size(file.st_size).text);
    if (!settings->trace.scan.at_ends || !scan_recording_print_last(status->path, stderr))
        print_profile(status->path);
    if (!status->events)
        command_say("warning: no allocations were seen: the target may have been idle, %s",
                    settings->trace.sample_bytes ? "or have allocated much less than --sample"
                    : settings->trace.follow     ? "or have its own allocator (see --hook)"
                                             : "work in child processes (see --follow), or have "
                                               "its own allocator (see --hook)");
    if (status->lost_events)
        command_say("warning: %s events were lost, so counts are too low",
                    units_count(status->lost_events).text);
    int percent = stopped_percent(status->stopped_time, status->duration);
    if (percent && status->duration >= 200 * MILLISECOND)
        command_say("breakpoints held the target for over %d%% of the time; --fast costs far less",
                    percent);
    AUTO_FREE char *path = text_quoted_for_shell(status->path);
    command_say("browse it with: alloctrace view %s", path);
}
