#include "cli/formats/diff_rows.h"

#include "cli/formats/members.h"
#include "cli/formats/print.h"
#include "common/memory.h"
#include "db/describe/describe.h"

const char *const diff_end_names[DIFF_ENDS] = {"old", "new"};

static void print_figure(const struct diff *diff, const struct figures *figures, enum metric metric,
                         bool is_change)
{
    struct profile shown = *diff->change;
    shown.is_difference = is_change;
    printf(" %12s", describe_figure(&shown, figures, metric).text);
}

void diff_print_figures(const struct diff *diff, const struct diff_pair *pair, enum metric metric)
{
    struct figures change = diff_change(pair);
    print_figure(diff, &change, metric, true);
    for (enum diff_end end = 0; end < DIFF_ENDS; end++)
        print_figure(diff, &pair->ends[end], metric, false);
}

void diff_print_headings(const struct diff *diff, enum metric metric, const char *rows,
                         const char *heading)
{
    struct filter filter = diff->change->filter;
    filter.at_ns = FILTER_END;
    filter.holders = false;
    AUTO_FREE char *selection = describe_filter(&filter);
    print_line("%s by change in %s (%s)", rows, metric_table[metric].name, selection);
    printf(" %12s %12s %12s%s  %s\n", "CHANGE", "OLD", "NEW",
           metric == METRIC_LIVE || metric == METRIC_BYTES ? "       BLOCKS" : "", heading);
}

/* The change in blocks goes with one in bytes. */
void diff_print_row(const struct diff *diff, const struct diff_pair *pair, enum metric metric)
{
    struct figures change = diff_change(pair);
    change.count = metric == METRIC_LIVE ? change.live_count : change.count;
    diff_print_figures(diff, pair, metric);
    if (metric == METRIC_LIVE || metric == METRIC_BYTES)
        print_figure(diff, &change, METRIC_COUNT, true);
    printf("  ");
}

static void put_figures(struct json *json, const struct profile *change, const char *name,
                        struct figures figures)
{
    json_begin_object(json, name);
    members_amounts(json, change, &figures);
    json_end(json);
}

void diff_put_pair(struct json *json, const struct profile *change, const struct diff_pair *pair)
{
    put_figures(json, change, "change", diff_change(pair));
    for (enum diff_end end = 0; end < DIFF_ENDS; end++)
        put_figures(json, change, diff_end_names[end], pair->ends[end]);
}
