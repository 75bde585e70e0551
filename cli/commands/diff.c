#include "cli/formats/diff.h"
#include "cli/commands/diff_operands.h"
#include "cli/filter_options.h"
#include "cli/progress.h"

static int compare(struct diff_report *report, const struct filter *filter)
{
    struct error error;
    AUTO_TRACE struct trace *old = trace_open(report->sides[DIFF_OLD].path, &error);
    AUTO_TRACE struct trace *new = old ? trace_open(report->sides[DIFF_NEW].path, &error) : NULL;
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
    diff_free(diff);
    return ok ? EXIT_OK : command_fail(&error);
}

static int run(int argc, char **argv)
{
    struct diff_report report = {.metric = METRICS, .listing = LISTING_USUAL};
    struct filter filter = FILTER_ALL;
    struct option_group groups[] = {{amount_options, &report.metric},
                                    {listing_options, &report.listing},
                                    {filter_options, &filter},
                                    {0}};
    int first = command_parse(&diff_command, groups, DIFF_ENDS, argc, argv);
    diff_operands_parse(&diff_command, argv + first, report.sides);
    for (enum diff_end end = 0; end < DIFF_ENDS; end++)
        report.operands[end] = argv[first + (int)end];
    int status = compare(&report, &filter);
    diff_operands_free(report.sides);
    return status;
}

const struct command diff_command = {"diff", "[OPTION...] OLD[@TIME] NEW[@TIME]",
                                     "compare two traces, or two moments", run};
