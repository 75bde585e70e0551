#include "cli/formats/diff.h"
#include "cli/commands/diff_operands.h"
#include "cli/filter_options.h"
#include "cli/gate.h"
#include "cli/progress.h"
#include "cli/trace_operand.h"
#include "common/memory.h"

static int judge(const struct diff_report *report)
{
    struct figures change = diff_change(&report->diff->total);
    AUTO_FREE char *what = xformat("more %s", metric_table[report->metric].qualifier);
    return gate_judge(&report->gate, report->diff->change, figures_get(&change, report->metric),
                      what);
}

static int compare(struct diff_report *report, const struct filter *filter)
{
    struct error error;
    AUTO_TRACE struct trace *old =
        trace_operand_open_side(&report->sides[DIFF_OLD], filter, &error);
    AUTO_TRACE struct trace *new =
        old ? trace_operand_open_side(&report->sides[DIFF_NEW], filter, &error) : NULL;
    if (!new)
        return command_fail(&error);
    struct progress_line progress;
    progress_start(&progress, old);
    progress_start(&progress, new);
    struct diff *diff = diff_load((struct trace *[]){old, new}, report->sides, filter, &error);
    progress_clear(&progress);
    trace_release(old);
    trace_release(new);

    bool ok = diff && (report->metric == METRICS ||
                       profile_has_metric(diff->change, report->metric, &error));
    if (ok) {
        report->diff = diff;
        report->metric = report->metric == METRICS ? diff_metric(diff) : report->metric;
        diff_write(report);
    }
    int status = ok ? judge(report) : command_fail(&error);
    diff_free(diff);
    return status;
}

static int run(int argc, char **argv)
{
    struct diff_report report = {.metric = METRICS, .listing = LISTING_USUAL, .gate = GATE_OPEN};
    struct filter filter = FILTER_ALL;
    struct option_group groups[] = {{amount_options, &report.metric},
                                    {gate_options, &report.gate},
                                    {listing_options, &report.listing},
                                    {filter_options, &filter},
                                    {0}};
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
