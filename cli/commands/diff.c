#include <math.h>

#include "cli/commands/diff_operands.h"
#include "cli/filter_options.h"
#include "cli/formats/diff.h"
#include "cli/gate.h"
#include "cli/progress.h"
#include "cli/trace_operand.h"
#include "common/clock.h"
#include "common/memory.h"
#include "db/read/scans.h"

static int judge(const struct diff_report *report)
{
    struct figures change = diff_change(&report->diff->total);
    AUTO_FREE char *what = xformat("more %s", metric_table[report->metric].qualifier);
    return gate_judge(&report->gate, report->diff->change, figures_get(&change, report->metric),
                      what);
}

static bool is_scanned_then(const struct diff *holders, const struct diff_side *sides,
                            enum diff_end end)
{
    return sides[end].at_ns == FILTER_END ||
           (sides[end].at_ns >= 0 &&
            fabs((double)holders->at_ns[end] - (double)sides[end].at_ns) < (double)SECOND);
}

/* If both sides of a difference by sites have a scan of their own, returns that of the holders. */
static struct diff *load_holders_too(struct trace *const traces[DIFF_ENDS],
                                     const struct diff_side *sides, struct filter filter)
{
    filter.holders = true;
    bool are_scanned = !filter.function;
    for (enum diff_end end = 0; end < DIFF_ENDS; end++) {
        AUTO_SCANS struct scan *scans = NULL;
        are_scanned = are_scanned && scans_load(traces[end], &scans, &(struct error){0}) && scans;
    }
    struct diff *holders =
        are_scanned ? diff_load(traces, sides, &filter, &(struct error){0}) : NULL;
    if (holders && !holders->is_of_one_scan && is_scanned_then(holders, sides, DIFF_OLD) &&
        is_scanned_then(holders, sides, DIFF_NEW))
        return holders;
    diff_free(holders);
    return NULL;
}

static int compare(struct diff_report *report, const struct filter *filter)
{
    struct error error;
    AUTO_FREE char *new_operand = xstrdup(report->sides[DIFF_NEW].path);
    AUTO_TRACE struct trace *old =
        trace_operand_open_side(&report->sides[DIFF_OLD], filter, &error);
    AUTO_TRACE struct trace *new =
        old ? trace_operand_open_side(&report->sides[DIFF_NEW], filter, &error) : NULL;
    if (!new)
        return command_fail(&error);
    struct progress_line progress;
    progress_start(&progress, old);
    progress_start(&progress, new);
    struct trace *traces[DIFF_ENDS] = {old, new};
    struct diff *diff = diff_load(traces, report->sides, filter, &error);
    bool of_holders = diff && diff->change->filter.holders;
    struct diff *holders =
        diff && !of_holders ? load_holders_too(traces, report->sides, *filter) : NULL;
    progress_clear(&progress);
    trace_release(old);
    trace_release(new);

    bool ok = diff && (report->metric == METRICS ||
                       profile_has_metric(diff->change, report->metric, &error));
    if (ok) {
        report->diff = diff;
        report->holders = of_holders ? diff : holders;
        report->metric = report->metric == METRICS ? diff_metric(diff) : report->metric;
        if (report->gate.given)
            trace_operand_add_unjudged(new_operand, trace_path(new), diff->change);
        diff_write(report);
    }
    int status = ok ? judge(report) : command_fail(&error);
    diff_free(diff);
    diff_free(holders);
    return status;
}

static int run(int argc, char **argv)
{
    struct diff_report report = {.metric = METRICS, .listing = LISTING_USUAL, .gate = GATE_OPEN};
    struct filter filter = FILTER_ALL;
    struct option_group groups[] = {
        {amount_options, &report.metric},   {gate_options, &report.gate},
        {listing_options, &report.listing}, {filter_options, &filter},
        {filter_holder_options, &filter},   {0}};
    int first = command_parse(&diff_command, groups, DIFF_ENDS, argc, argv);
    /* A gate's figure must not depend on which figures happen to have changed. */
    if (report.gate.given && report.metric == METRICS)
        report.metric = METRIC_LIVE;
    if (report.gate.given)
        gate_settle(&report.gate, &diff_command, metric_table[report.metric].unit);
    diff_operands_parse(&diff_command, argv + first, report.sides);
    for (enum diff_end end = 0; end < DIFF_ENDS; end++)
        report.operands[end] = argv[first + (int)end];
    int status = compare(&report, &filter);
    diff_operands_free(report.sides);
    return status;
}

const struct command diff_command = {"diff", "[OPTION...] OLD[@TIME] NEW[@TIME]",
                                     "compare two traces, or two moments", run};
