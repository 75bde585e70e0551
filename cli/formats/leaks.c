#include "cli/formats/leaks.h"

#include <inttypes.h>

#include "cli/formats/members.h"
#include "cli/formats/print.h"
#include "common/containers.h"
#include "common/text.h"
#include "db/describe/describe.h"

/* A damaged trace can make this wrap, no worse. */
static void add(struct leaks_sum *sum, const struct leak *leak)
{
    sum->sites++;
    (void)__builtin_add_overflow(sum->bytes, leak->bytes, &sum->bytes);
    (void)__builtin_add_overflow(sum->blocks, leak->blocks, &sum->blocks);
    (void)__builtin_add_overflow(sum->growth, leak->growth, &sum->growth);
}

struct leaks_sum leaks_total(const struct leaks_report *report)
{
    struct leaks_sum sum = {0};
    FOR_EACH (leak, report->leaks)
        if (leak->rule == LEAK_NO_RULE)
            add(&sum, leak);
    return sum;
}

/* One sum for each pattern, and then that of all. The caller frees them. */
static struct leaks_sum *sum_suppressed(const struct leaks_report *report)
{
    struct leaks_sum *sums = xcalloc(arrlenu(report->patterns) + 1, sizeof *sums);
    FOR_EACH (leak, report->leaks) {
        if (leak->rule != LEAK_NO_RULE) {
            add(&sums[leak->rule], leak);
            add(&sums[arrlen(report->patterns)], leak);
        }
    }
    return sums;
}

static struct units_text amount(const struct leaks_report *report, int64_t value, enum metric as)
{
    return describe_figure(report->profile, &(struct figures){.bytes = value, .count = value}, as);
}

static void print_sum(const struct leaks_report *report, const char *title, struct leaks_sum sum)
{
    print_line("%s: %s in %s block%s at %s site%s", title,
               amount(report, sum.bytes, METRIC_BYTES).text,
               amount(report, sum.blocks, METRIC_COUNT).text, sum.blocks == 1 ? "" : "s",
               units_count(sum.sites).text, sum.sites == 1 ? "" : "s");
}

static void print_figures(const struct leaks_report *report, struct leaks_sum sum,
                          enum verdict verdict)
{
    AUTO_FREE char *growth =
        xformat("%s%s/s", sum.growth > 0 ? "+" : "", units_size(sum.growth).text);
    printf("%11s %10s %13s  %-14s  ", amount(report, sum.bytes, METRIC_BYTES).text,
           amount(report, sum.blocks, METRIC_COUNT).text, sum.growth ? growth : "-",
           describe_verdict(verdict));
}

/* An exec keeps the PID, so that alone does not tell processes apart. */
static void print_process(const struct summary_process *process)
{
    AUTO_FREE char *program = summary_program(process->command);
    AUTO_FREE char *printable = text_printable(program);
    printf("[%" PRId64 " %s] ", process->pid, printable);
}

static void print_verdict(const struct leaks_report *report, enum verdict verdict)
{
    size_t room = listing_limit(&report->listing);
    struct leaks_sum rest = {0};
    FOR_EACH (leak, report->leaks) {
        struct leaks_sum alone = {0};
        if (leak->verdict != verdict || leak->rule != LEAK_NO_RULE || ferror(stdout))
            continue;
        add(room ? &alone : &rest, leak);
        if (!room)
            continue;
        room--;
        print_figures(report, alone, verdict);
        if (arrlen(report->profile->summary->processes) > 1)
            print_process(leak->site->total->process);
        listing_print_site(&report->listing, report->profile, leak->site->link);
    }
    if (rest.sites) {
        print_figures(report, rest, verdict);
        printf("(%" PRId64 " more; see --top)\n", rest.sites);
    }
}

static void print_suppressed(const struct leaks_report *report)
{
    AUTO_FREE struct leaks_sum *sums = sum_suppressed(report);
    size_t count = arrlenu(report->patterns), unused = 0;
    putchar('\n');
    print_sum(report, "Suppressed", sums[count]);
    for (size_t i = 0; i < count; i++) {
        unused += !sums[i].sites;
        if (sums[i].sites)
            print_line("%11s %10s  leak:%s", amount(report, sums[i].bytes, METRIC_BYTES).text,
                       amount(report, sums[i].blocks, METRIC_COUNT).text, report->patterns[i]);
    }
    if (unused)
        printf("Patterns that suppressed nothing: %zu of %zu; --json lists them.\n", unused, count);
}

static void write_text(const struct leaks_report *report)
{
    struct filter filter = report->profile->filter;
    filter.since_ns = report->query.since_ns;
    filter.until_ns = report->query.until_ns;
    AUTO_FREE char *selection = describe_filter(&filter);
    int64_t age = report->query.older_than_ns;
    AUTO_FREE char *title = xformat("Not freed (%s%s%s)", selection, age ? ", older than " : "",
                                    age ? units_time(age).text : "");
    struct leaks_sum total = leaks_total(report);
    print_recording(report->profile);
    print_sum(report, title, total);
    if (total.sites)
        printf("%11s %10s %13s  %-14s  SITE\n", "BYTES", "BLOCKS", "GROWTH", "VERDICT");
    for (enum verdict verdict = 0; verdict < VERDICTS; verdict++)
        print_verdict(report, verdict);
    if (report->patterns)
        print_suppressed(report);
}

static void put_sum(struct json *json, struct leaks_sum sum)
{
    json_number(json, "bytes", sum.bytes);
    json_number(json, "blocks", sum.blocks);
    json_number(json, "growth_bytes_per_second", sum.growth);
}

static void put_leak(struct json *json, const struct profile *profile, const struct leak *leak)
{
    listing_begin_json(json, profile, leak->site->link);
    json_text(json, "verdict", describe_verdict(leak->verdict));
    put_sum(json, (struct leaks_sum){1, leak->bytes, leak->blocks, leak->growth});
    json_number(json, "first_ns", leak->first_ns);
    json_number(json, "last_ns", leak->last_ns);
    json_number(json, "process_id", leak->site->total->process->id);
    json_number(json, "pid", leak->site->total->process->pid);
    json_number(json, "stacks", leak->stacks);
    json_number(json, "stack_id", leak->site->stack_id);
    members_stack(json, profile, leak->site->unfolded_link);
    json_end(json);
}

static void put_suppressed(struct json *json, const struct leaks_report *report)
{
    AUTO_FREE struct leaks_sum *sums = sum_suppressed(report);
    json_number(json, "suppressed_bytes", sums[arrlen(report->patterns)].bytes);
    json_number(json, "suppressed_blocks", sums[arrlen(report->patterns)].blocks);
    json_begin_list(json, "suppressions");
    for (ptrdiff_t i = 0; i < arrlen(report->patterns); i++) {
        json_begin_object(json, NULL);
        json_string(json, "pattern", report->patterns[i]);
        put_sum(json, sums[i]);
        json_number(json, "sites", sums[i].sites);
        json_end(json);
    }
    json_end(json);
}

static void write_json(const struct leaks_report *report)
{
    const struct profile *profile = report->profile;
    struct leaks_sum total = leaks_total(report);
    struct json *json = &(struct json){.out = stdout};
    json_begin_object(json, NULL);
    json_string(json, "trace", report->path);
    json_text(json, "command", profile->summary->command);
    json_text(json, "state", describe_state(profile->summary));
    json_number(json, "duration_ns", profile->summary->duration_ns);
    json_text(json, "kind", schema_kind_name(profile->filter.kind));
    json_flag(json, "estimated", profile->estimated);
    json_number(json, "older_than_ns", report->query.older_than_ns);
    json_number_if(json, report->query.since_ns > 0, "since_ns", report->query.since_ns);
    json_number_if(json, report->query.until_ns != FILTER_END, "until_ns", report->query.until_ns);
    put_sum(json, total);
    json_number_if(json, report->limit >= 0, "fail_over_bytes", report->limit);
    members_notes(json, profile);

    json_begin_list(json, "sites");
    size_t listed = 0, limit = listing_limit(&report->listing), of_verdict[VERDICTS] = {0};
    FOR_EACH (leak, report->leaks)
        if (leak->rule == LEAK_NO_RULE && of_verdict[leak->verdict]++ < limit && !ferror(stdout)) {
            put_leak(json, profile, leak);
            listed++;
        }
    json_end(json);
    json_number(json, "omitted_sites", total.sites - (int64_t)listed);
    put_suppressed(json, report);
    json_end(json);
}

void leaks_write(const struct leaks_report *report)
{
    (report->listing.json ? write_json : write_text)(report);
}
