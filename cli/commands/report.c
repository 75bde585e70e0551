#include <stdlib.h>

#include "cli/filter_options.h"
#include "cli/formats/report.h"
#include "cli/progress.h"
#include "cli/trace_operand.h"
#include "common/containers.h"
#include "db/describe/describe.h"
#include "db/read/profile_load.h"
#include "db/read/profile_scans.h"

/* Unless told otherwise, a tree with more sites than this leaves out what is under 1%. */
enum { USUAL_TOP = 20, WHOLE_TEXT_TREE = 50, WHOLE_JSON_TREE = 10000 };

struct settings {
    bool tree, bottom_up, json;
    enum grouping grouping; /* GROUPINGS if not given */
    int64_t top;            /* negative if not given */
    double percent;         /* the same */
};

static bool set_group(void *settings, const char *value, struct error *error)
{
    return describe_parse_grouping(value, &((struct settings *)settings)->grouping, error);
}

static bool set_threshold(void *settings, const char *value, struct error *error)
{
    char *end;
    double percent = strtod(value, &end);
    ((struct settings *)settings)->percent = percent;
    return (end != value && !end[*end == '%'] && percent >= 0 && percent <= 100) ||
           FAIL(error, "'%s' is not a percentage from 0 to 100", value);
}

static const struct command_option options[] = {
    {"tree", 0, NULL, "show the call tree, from main down", OPTION_FLAG(struct settings, tree)},
    {"bottom-up", 0, NULL, "show the call tree, from each site up",
     OPTION_FLAG(struct settings, bottom_up)},
    {"group", 0, GROUPING_CHOICES, "what makes one row (default: line; function in a tree)",
     .set = set_group},
    {"top", 'n', "N", "list N sites, or all for 0 (default: 20; all in JSON)",
     OPTION_COUNT(struct settings, top)},
    {"threshold", 0, "PERCENT", "leave smaller branches out of a tree", .set = set_threshold},
    {"json", 0, NULL, "write JSON", OPTION_FLAG(struct settings, json)},
    {0},
};

static void write_report(const struct settings *settings, const struct profile *profile,
                         enum metric metric, const char *path)
{
    bool as_tree = settings->tree || profile->filter.holders;
    enum grouping usual = as_tree ? GROUP_FUNCTION : GROUP_LINE;
    int64_t top = settings->top >= 0 ? settings->top : settings->json ? 0 : USUAL_TOP;
    bool is_big = arrlen(profile->sites) > (settings->json ? WHOLE_JSON_TREE : WHOLE_TEXT_TREE);
    struct report report = {
        .path = path,
        .tree = calltree_new(profile, as_tree && !settings->bottom_up ? TOP_DOWN : BOTTOM_UP,
                             settings->grouping == GROUPINGS ? usual : settings->grouping,
                             metric == METRICS ? profile_usual_metric(profile) : metric),
        .as_tree = as_tree,
        .top = top ? (size_t)top : SIZE_MAX,
        .threshold = (settings->percent >= 0 ? settings->percent : is_big) / 100,
    };
    (settings->json ? report_write_json : report_write_text)(&report);
    calltree_free(report.tree);
}

/* A scan is of the whole heap, so it would not agree with a report on a part. */
static bool shows_scans(const struct filter *filter)
{
    return filter->kind == KIND_HEAP && !filter->function && !filter->thread &&
           filter->since_ns <= 0 && filter->until_ns == FILTER_END;
}

static int run(int argc, char **argv)
{
    struct settings settings = {.grouping = GROUPINGS, .top = -1, .percent = -1};
    struct filter filter = FILTER_ALL;
    enum metric metric = METRICS;
    struct option_group groups[] = {
        {metric_options, &metric}, {options, &settings}, FILTER_OPTION_GROUPS(&filter), {0}};
    int first = command_parse(&report_command, groups, 1, argc, argv);
    filter_check_range(&report_command, &filter);
    settings.tree |= settings.bottom_up;

    struct error error;
    AUTO_TRACE struct trace *trace = trace_operand_open(argv[first], &filter, &error);
    if (!trace)
        return command_fail(&error);
    struct progress_line progress;
    progress_start(&progress, trace);
    AUTO_PROFILE struct profile *profile = profile_load(trace, &filter, &error);
    bool ok = profile && (profile->scans || !shows_scans(&profile->filter) ||
                          profile_scans_load(profile, trace, &error));
    progress_clear(&progress);
    trace_release(trace);
    if (!ok || (metric != METRICS && !profile_has_metric(profile, metric, &error)))
        return command_fail(&error);
    bool wants_tree = settings.tree || filter.holders || filter.function || metric != METRICS;
    if (summary_is_only_scan(profile->summary) && !wants_tree && !settings.json)
        report_write_scans(profile);
    else
        write_report(&settings, profile, metric, trace_path(trace));
    return EXIT_OK;
}

const struct command report_command = {"report", "[OPTION...] [FILE]",
                                       "print the totals, and the top sites or the call tree", run};
