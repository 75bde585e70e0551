#include <stdlib.h>

#include "cli/filter_options.h"
#include "cli/formats/report.h"
#include "cli/progress.h"
#include "cli/trace_operand.h"
#include "common/containers.h"
#include "db/describe/describe.h"
#include "db/read/profile_load.h"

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
    enum grouping usual = settings->tree ? GROUP_FUNCTION : GROUP_LINE;
    int64_t top = settings->top >= 0 ? settings->top : settings->json ? 0 : USUAL_TOP;
    bool is_big = arrlen(profile->sites) > (settings->json ? WHOLE_JSON_TREE : WHOLE_TEXT_TREE);
    struct report report = {
        .path = path,
        .tree = calltree_new(profile, settings->tree && !settings->bottom_up ? TOP_DOWN : BOTTOM_UP,
                             settings->grouping == GROUPINGS ? usual : settings->grouping,
                             metric == METRICS ? profile_usual_metric(profile) : metric),
        .as_tree = settings->tree,
        .top = top ? (size_t)top : SIZE_MAX,
        .threshold = (settings->percent >= 0 ? settings->percent : is_big) / 100,
    };
    (settings->json ? report_write_json : report_write_text)(&report);
    calltree_free(report.tree);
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
    progress_clear(&progress);
    trace_release(trace);
    if (!profile || (metric != METRICS && !profile_has_metric(profile, metric, &error)))
        return command_fail(&error);
    write_report(&settings, profile, metric, trace_path(trace));
    return EXIT_OK;
}

const struct command report_command = {"report", "[OPTION...] [FILE]",
                                       "print the totals, and the top sites or the call tree", run};
