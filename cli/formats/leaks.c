#include "cli/formats/leaks.h"

#include <inttypes.h>

#include "cli/formats/members.h"
#include "cli/formats/print.h"
#include "cli/formats/suppressed.h"
#include "common/containers.h"
#include "db/describe/describe.h"
#include "db/describe/leak_lines.h"
#include "db/describe/scan_words.h"

/* The caller frees them. */
static struct leak_sum *sum_suppressed(const struct leaks_report *report)
{
    struct leak_sum *sums = suppressed_new(&report->suppressions);
    FOR_EACH (leak, report->leaks)
        if (leak->rule != SUPPRESS_NONE)
            leaks_add(&sums[leak->rule], leak);
    return sums;
}

static void print_leak(const struct leaks_report *report, const struct leak_lines *lines,
                       const struct leak *leak)
{
    AUTO_FREE char *start = leak_lines_start(lines, leak);
    listing_print_site(&report->listing, report->profile, start, leak->site->link);
    AUTO_FREE char *evidence = leak_lines_evidence(leak);
    if (evidence)
        print_line("%8s%s", "", evidence);
}

static void print_verdict(const struct leaks_report *report, const struct leak_lines *lines,
                          enum verdict verdict)
{
    size_t listed = 0;
    struct leak_sum rest = {0};
    FOR_EACH (leak, report->leaks) {
        if (leak->verdict != verdict || leak->rule != SUPPRESS_NONE || ferror(stdout))
            continue;
        if (listed++ < listing_limit(&report->listing))
            print_leak(report, lines, leak);
        else
            leaks_add(&rest, leak);
    }
    AUTO_FREE char *figures = leak_lines_figures(lines, rest, verdict);
    if (rest.sites)
        printf("%s(%" PRId64 " more; see --top)\n", figures, rest.sites);
}

static void write_text(const struct leaks_report *report)
{
    struct filter filter = report->profile->filter;
    filter.since_ns = report->query.since_ns;
    filter.until_ns = report->query.until_ns;
    AUTO_FREE char *selection = describe_filter(&filter);
    int64_t age = report->query.older_than_ns;
    struct leak_sum total = leaks_total(report->leaks);
    struct leak_lines lines = leak_lines_for(report->profile, report->leaks);
    AUTO_FREE char *sum = leak_lines_sum(report->profile, total);
    AUTO_FREE char *heading = leak_lines_heading(&lines);
    print_scanned(report->profile);
    print_line("Not freed (%s%s%s): %s", selection, age ? ", older than " : "",
               age ? units_time(age).text : "", sum);
    if (total.sites)
        puts(heading);
    for (enum verdict verdict = 0; verdict < VERDICTS; verdict++)
        print_verdict(report, &lines, verdict);
    AUTO_FREE struct leak_sum *suppressed = sum_suppressed(report);
    suppressed_print(report->profile, &report->suppressions, suppressed);
}

static void put_sum(struct json *json, struct leak_sum sum)
{
    json_number(json, "bytes", sum.bytes);
    json_number(json, "blocks", sum.blocks);
    json_number(json, "growth_bytes_per_second", sum.growth);
}

static void put_evidence(struct json *json, const struct scan_evidence *evidence)
{
    AUTO_FREE char *path =
        evidence->holder ? scan_words_path(&evidence->scan->result, 0, evidence->holder, SIZE_MAX)
                         : NULL;
    json_number_if(json, evidence->scan, "lost_bytes", (int64_t)evidence->lost.bytes);
    json_string(json, "holder", path);
    json_number_if(json, evidence->holder && evidence->is_compared, "holder_growth_bytes",
                   evidence->holder_growth);
}

static void put_leak(struct json *json, const struct profile *profile, const struct leak *leak)
{
    listing_begin_json(json, profile, leak->site->link);
    json_text(json, "verdict", describe_verdict(leak->verdict));
    put_sum(json, (struct leak_sum){1, leak->bytes, leak->blocks, leak->growth});
    put_evidence(json, &leak->evidence);
    json_number(json, "first_ns", leak->first_ns);
    json_number(json, "last_ns", leak->last_ns);
    json_number(json, "process_id", leak->site->total->process->id);
    json_number(json, "pid", leak->site->total->process->pid);
    json_number(json, "stacks", leak->stacks);
    json_number(json, "stack_id", leak->site->stack_id);
    members_stack(json, profile, leak->site->unfolded_link);
    json_end(json);
}

void leaks_begin_json(struct json *json, const struct leaks_report *report, int64_t bytes)
{
    const struct profile *profile = report->profile;
    json_begin_object(json, NULL);
    json_string(json, "trace", report->path);
    json_text(json, "command", profile->summary->command);
    json_text(json, "state", describe_state(profile->summary));
    json_number(json, "duration_ns", profile->summary->duration_ns);
    json_text(json, "kind", schema_kind_name(profile->filter.kind));
    json_flag(json, "estimated", profile->estimated);
    json_number_if(json, report->gate.limit >= 0, "fail_over_bytes", report->gate.limit);
    members_notes(json, profile);
    members_gaps(json, profile, gate_room(&report->gate, bytes));
    members_rss(json, profile);
}

static void write_json(const struct leaks_report *report)
{
    const struct profile *profile = report->profile;
    struct leak_sum total = leaks_total(report->leaks);
    struct json *json = &(struct json){.out = stdout};
    leaks_begin_json(json, report, total.bytes);
    json_number(json, "older_than_ns", report->query.older_than_ns);
    json_number_if(json, report->query.since_ns > 0, "since_ns", report->query.since_ns);
    json_number_if(json, report->query.until_ns != FILTER_END, "until_ns", report->query.until_ns);
    put_sum(json, total);

    json_begin_list(json, "sites");
    size_t listed = 0, limit = listing_limit(&report->listing), of_verdict[VERDICTS] = {0};
    FOR_EACH (leak, report->leaks)
        if (leak->rule == SUPPRESS_NONE && of_verdict[leak->verdict]++ < limit && !ferror(stdout)) {
            put_leak(json, profile, leak);
            listed++;
        }
    json_end(json);
    json_number(json, "omitted_sites", total.sites - (int64_t)listed);
    AUTO_FREE struct leak_sum *suppressed = sum_suppressed(report);
    suppressed_put(json, &report->suppressions, suppressed);
    json_end(json);
}

void leaks_write(const struct leaks_report *report)
{
    (report->listing.json ? write_json : write_text)(report);
}
