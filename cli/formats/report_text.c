#include "cli/formats/report.h"

#include <stdio.h>
#include <string.h>

#include "cli/formats/print.h"
#include "cli/formats/scan.h"
#include "common/containers.h"
#include "common/lines.h"
#include "db/analysis/outline.h"
#include "db/describe/describe.h"
#include "db/describe/overview.h"

enum { MOST_PROCESSES = 5, MOST_SCANS = 3, MOST_CALLERS = 4, MOST_INDENTS = 40 };

static void print_header(const struct profile *profile)
{
    char **lines = NULL;
    print_recording(profile);
    overview_totals(profile->summary, &profile->filter, MOST_PROCESSES, &lines);
    print_lines(lines);
    putchar('\n');
}

struct layout {
    struct calltree_shape shape;
    enum metric end; /* the first metric that has no column */
    int widths[METRICS];
    char *guides; /* an stb_ds array: for each level, what continues beneath its last row */
};

static bool has_column(const struct profile *profile, enum metric metric)
{
    return !profile->filter.holders || profile_shows_metric(profile, metric);
}

static void print_headings(struct layout *layout, const char *what)
{
    const struct profile *profile = layout->shape.profile;
    layout->end = layout->shape.metric == METRIC_FIRST ? METRICS : METRIC_FIRST;
    printf("SHARE");
    for (enum metric metric = 0; metric < layout->end; metric++) {
        if (!has_column(profile, metric))
            continue;
        /* No count is wider than the total, but 1023.9 KiB is wider than 1.0 MiB. */
        int width = (int)strlen(describe_figure(profile, &profile->total, metric).text);
        bool is_count = metric_table[metric].unit == UNIT_BLOCKS;
        layout->widths[metric] = !is_count ? 11 + profile->estimated : width < 5 ? 7 : width + 2;
        printf("%*s", layout->widths[metric], metric_table[metric].heading);
    }
    printf("  %s\n", what);
}

static void print_figures(const struct layout *layout, const struct figures *figures)
{
    const struct calltree_shape *shape = &layout->shape;
    printf("%5s", describe_share(profile_share(shape->profile, figures, shape->metric)).text);
    for (enum metric metric = 0; metric < layout->end; metric++)
        if (has_column(shape->profile, metric))
            printf("%*s", layout->widths[metric],
                   describe_figure(shape->profile, figures, metric).text);
    printf("  ");
}

static void print_name(const struct call_node *node, enum grouping grouping)
{
    bool is_path = grouping == GROUP_FILE || grouping == GROUP_MODULE;
    print_line("%s  %s", describe_name(node->frame, grouping, is_path),
               describe_place(node, grouping).text);
}

/* The heaviest way to a site, on one line. A share marks each caller that is not the only one. */
static void print_callers(struct calltree *tree, struct call_node *site)
{
    struct calltree_shape shape = calltree_shape(tree);
    AUTO_FREE char *line = xstrdup("");
    double whole = (double)figures_weight(&site->figures, shape.metric);
    struct call_node *node = site;
    for (int shown = 0; node->has_children && shown < MOST_CALLERS; shown++) {
        struct call_node *caller = calltree_children(tree, node)[0];
        if (outline_is_startup(caller->frame) && (caller->frame->function || shown))
            break;
        double part = (double)figures_weight(&caller->figures, shape.metric);
        struct place_text place = describe_place(caller, shape.grouping);
        lines_extend(&line, " %s %s", shown ? "<" : "from", caller->frame->short_name);
        if (caller->frame->line && *place.text)
            lines_extend(&line, " %s", place.text);
        if (part < (double)figures_weight(&node->figures, shape.metric))
            lines_extend(&line, " (%s)", describe_share(part / whole).text);
        node = caller;
    }
    if (*line)
        print_line("%7s%s", "", line);
}

/* A leak or a churn need not be near the top by peak, so the report names those too. */
static void print_other_leaders(const struct report *report, struct call_node *const *sites)
{
    struct calltree_shape shape = calltree_shape(report->tree);
    static const enum metric others[] = {METRIC_LIVE, METRIC_COUNT};
    const char *gap = "\n";
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        const struct call_node *best = sites[0];
        FOR_EACH (site, sites)
            if (figures_weight(&(*site)->figures, others[i]) >
                figures_weight(&best->figures, others[i]))
                best = *site;
        if (best == sites[0])
            continue;
        printf("%sFirst with --by %s, at %s: ", gap, metric_table[others[i]].name,
               describe_figure(shape.profile, &best->figures, others[i]).text);
        print_name(best, shape.grouping);
        gap = "";
    }
}

static void print_sites(const struct report *report, struct layout *layout)
{
    struct call_node **sites = calltree_children(report->tree, calltree_root(report->tree));
    enum grouping grouping = layout->shape.grouping;
    struct figures rest = FIGURES_NONE;
    for (size_t i = 0; i < arrlenu(sites) && !ferror(stdout); i++) {
        if (i >= report->top) {
            figures_add(&rest, &sites[i]->figures, 1);
            continue;
        }
        print_figures(layout, &sites[i]->figures);
        print_name(sites[i], grouping);
        if (grouping == GROUP_LINE || grouping == GROUP_FUNCTION)
            print_callers(report->tree, sites[i]);
    }
    if (arrlenu(sites) > report->top) {
        print_figures(layout, &rest);
        printf("(%zu more; see --top)\n", arrlenu(sites) - report->top);
    }
    if (layout->shape.metric == METRIC_PEAK)
        print_other_leaders(report, sites);
}

/* An only child stands straight beneath its parent, so that a deep stack stays narrow. */
static void print_row(void *context, const struct report_row *row)
{
    struct layout *layout = context;
    arrsetlen(layout->guides, row->level + 1);
    print_figures(layout, &row->figures);
    int indents = 0;
    for (size_t level = 0; level < row->level; level++)
        if (layout->guides[level] && indents++ < MOST_INDENTS)
            printf("%c  ", layout->guides[level]);
    bool branches = !(row->first && row->last);
    layout->guides[row->level] = (char)(!branches ? '\0' : row->last ? ' ' : '|');
    if (branches)
        printf(row->last ? "`- " : "|- ");
    if (row->node)
        print_name(row->node, layout->shape.grouping);
    else
        printf("(%zu more; see --threshold)\n", row->omitted);
}

void report_write_scans(const struct profile *profile)
{
    for (ptrdiff_t i = 0; i < arrlen(profile->scans) && i < MOST_SCANS; i++) {
        struct scan_report scan = scan_report_of(&profile->scans[i], profile);
        if (!summary_is_only_scan(profile->summary))
            printf("\nScan at %s of ", units_time(scan.scan->time_ns).text);
        scan_write_text(stdout, &scan);
    }
    if (arrlen(profile->scans) > MOST_SCANS)
        printf("\nSmaller processes that have a scan: %td. --process picks one.\n",
               arrlen(profile->scans) - MOST_SCANS);
}

void report_write_text(const struct report *report)
{
    struct layout layout = {.shape = calltree_shape(report->tree)};
    const struct profile *profile = layout.shape.profile;
    AUTO_FREE char *filter = describe_filter(&profile->filter);
    bool of_holders = profile->filter.holders;
    (of_holders ? print_scanned : print_header)(profile);
    if (arrlen(profile->sites) == 0) {
        print_line("No allocations (%s).", filter);
    } else {
        AUTO_FREE char *tree =
            xformat("%s tree, %s,", of_holders ? "Holder" : "Call",
                    layout.shape.direction == TOP_DOWN ? "top-down" : "bottom-up");
        print_line("%s by %s (%s)", report->as_tree ? tree : "Top sites",
                   metric_table[layout.shape.metric].name, filter);
        print_headings(&layout, of_holders ? "HOLDER" : report->as_tree ? "FUNCTION" : "SITE");
        if (profile->from_blocks || profile->filter.function) {
            print_figures(&layout, &profile->total);
            puts("(all that the filter lets through)");
        }
        if (report->as_tree)
            report_walk(report, !profile->filter.keep_wrappers, print_row, &layout);
        else
            print_sites(report, &layout);
    }
    arrfree(layout.guides);
    if (of_holders)
        return;

    char **lines = NULL;
    arrput(lines, xstrdup(""));
    overview_coverage(profile->summary, &lines);
    print_lines(lines);
    report_write_scans(profile);
}
