#include "cli/formats/diff.h"

#include "cli/formats/diff_rows.h"
#include "cli/formats/holder_diff.h"
#include "cli/formats/members.h"
#include "cli/formats/print.h"
#include "common/containers.h"
#include "db/describe/describe.h"

static enum metric holder_metric(const struct diff_report *report)
{
    return report->holders == report->diff ? report->metric : METRIC_LIVE;
}

static void print_header(const struct diff_report *report)
{
    const struct diff *diff = report->diff;
    for (enum diff_end end = 0; end < DIFF_ENDS; end++) {
        AUTO_FREE char *moment = xformat(", scanned at %s", units_time(diff->at_ns[end]).text);
        print_line("%s       %s%s: %s", end == DIFF_OLD ? "Old" : "New", report->operands[end],
                   report->holders == diff && diff->at_ns[end] != FILTER_END ? moment : "",
                   diff->commands[end]);
    }
    print_notes(diff->change);
    printf("\n %12s %12s %12s  TOTALS\n", "CHANGE", "OLD", "NEW");
    for (enum metric metric = 0; metric < METRIC_FIRST; metric++) {
        if (!profile_shows_metric(diff->change, metric))
            continue;
        diff_print_figures(diff, &diff->total, metric);
        printf("  %s\n", metric_table[metric].name);
    }
    putchar('\n');
}

static void print_sites(const struct diff_report *report, const struct diff_pair *sites)
{
    const struct diff *diff = report->diff;
    enum metric metric = report->metric;
    struct filter filter = diff->change->filter;
    filter.at_ns = FILTER_END;
    AUTO_FREE char *selection = describe_filter(&filter);

    size_t count = 0, limit = listing_limit(&report->listing);
    struct diff_pair rest = {0};
    FOR_EACH (site, sites) {
        struct figures change = diff_change(site);
        if (!figures_get(&change, metric) || ferror(stdout))
            break;
        if (count == 0)
            diff_print_headings(diff, metric, "Sites", "SITE");
        if (count++ < limit) {
            diff_print_row(diff, site, metric);
            listing_print_site(&report->listing, diff->change, "", site->link);
        } else {
            diff_add(&rest, site);
        }
    }
    if (count > limit) {
        diff_print_row(diff, &rest, metric);
        printf("(%zu more; see --top)\n", count - limit);
    }
    if (count == 0)
        print_line("No site changed in %s (%s).", metric_table[metric].name, selection);
}

static void write_text(const struct diff_report *report, const struct diff_pair *sites)
{
    print_header(report);
    if (report->holders != report->diff)
        print_sites(report, sites);
    if (report->holders && report->holders != report->diff)
        putchar('\n');
    if (report->holders)
        holder_diff_print(report->holders, holder_metric(report), &report->listing);
}

static void write_json(const struct diff_report *report, const struct diff_pair *sites)
{
    const struct profile *change = report->diff->change;
    struct json *json = &(struct json){.out = stdout};
    json_begin_object(json, NULL);
    json_begin_list(json, "traces");
    for (enum diff_end end = 0; end < DIFF_ENDS; end++) {
        json_begin_object(json, NULL);
        json_string(json, "side", diff_end_names[end]);
        json_text(json, "trace", report->sides[end].path);
        json_text(json, "command", report->diff->commands[end]);
        json_number_if(json, report->diff->at_ns[end] != FILTER_END, "at_ns",
                       report->diff->at_ns[end]);
        json_end(json);
    }
    json_end(json);
    json_text(json, "kind", schema_kind_name(change->filter.kind));
    json_text(json, "by", metric_table[report->metric].name);
    json_flag(json, "estimated", change->estimated);
    diff_put_pair(json, change, &report->diff->total);
    struct figures growth = diff_change(&report->diff->total);
    json_number_if(json, report->gate.limit >= 0, "fail_over", report->gate.limit);
    members_notes(json, change);
    members_gaps(json, change, gate_room(&report->gate, figures_get(&growth, report->metric)));

    size_t limit = listing_limit(&report->listing);
    size_t count = arrlenu(sites) < limit ? arrlenu(sites) : limit;
    json_number(json, "omitted_sites", (int64_t)(arrlenu(sites) - count));
    json_begin_list(json, "sites");
    for (size_t i = 0; i < count && !ferror(stdout); i++) {
        listing_begin_json(json, change, sites[i].link);
        diff_put_pair(json, change, &sites[i]);
        members_stack(json, change, sites[i].link);
        json_end(json);
    }
    json_end(json);
    if (report->holders)
        holder_diff_put(json, report->holders, holder_metric(report));
    json_end(json);
}

void diff_write(const struct diff_report *report)
{
    struct diff_pair *sites =
        report->holders == report->diff
            ? NULL
            : diff_sites(report->diff, report->listing.frames, report->metric);
    (report->listing.json ? write_json : write_text)(report, sites);
    arrfree(sites);
}
