#include "cli/formats/leaks.h"

#include <inttypes.h>

#include "cli/formats/json.h"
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
           verdict_name(verdict));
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
    AUTO_FREE char *selection = filter_describe(&filter);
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

static void put_sum(struct leaks_sum sum)
{
    json_put_number("bytes", sum.bytes);
    json_put_number("blocks", sum.blocks);
    json_put_number("growth_bytes_per_second", sum.growth);
}

static void put_leak(const struct profile *profile, const struct leak *leak, bool first)
{
    listing_begin_json(profile, leak->site->link, first);
    json_put_text("verdict", verdict_name(leak->verdict));
    put_sum((struct leaks_sum){1, leak->bytes, leak->blocks, leak->growth});
    json_put_number("first_ns", leak->first_ns);
    json_put_number("last_ns", leak->last_ns);
    json_put_number("process_id", leak->site->total->process->id);
    json_put_number("pid", leak->site->total->process->pid);
    json_put_number("stacks", leak->stacks);
    json_put_number("stack_id", leak->site->stack_id);
    printf(", \"stack\": ");
    json_stack(stdout, profile, leak->site->unfolded_link);
    putchar('}');
}

static void put_suppressed(const struct leaks_report *report)
{
    AUTO_FREE struct leaks_sum *sums = sum_suppressed(report);
    json_put_number("suppressed_bytes", sums[arrlen(report->patterns)].bytes);
    json_put_number("suppressed_blocks", sums[arrlen(report->patterns)].blocks);
    printf(",\n \"suppressions\": [");
    for (ptrdiff_t i = 0; i < arrlen(report->patterns); i++) {
        json_begin_item(i == 0);
        printf("\"pattern\": ");
        json_string(stdout, report->patterns[i]);
        put_sum(sums[i]);
        json_put_number("sites", sums[i].sites);
        putchar('}');
    }
    putchar(']');
}

static void write_json(const struct leaks_report *report)
{
    const struct profile *profile = report->profile;
    struct leaks_sum total = leaks_total(report);
    printf("{\"trace\": ");
    json_string(stdout, report->path);
    json_put_text("command", profile->summary->command);
    json_put_text("state", summary_state_name(profile->summary));
    json_put_number("duration_ns", profile->summary->duration_ns);
    json_put_text("kind", schema_kind_name(profile->filter.kind));
    json_put_flag("estimated", profile->estimated);
    json_put_number("older_than_ns", report->query.older_than_ns);
    json_put_number_if(report->query.since_ns > 0, "since_ns", report->query.since_ns);
    json_put_number_if(report->query.until_ns != FILTER_END, "until_ns", report->query.until_ns);
    put_sum(total);
    json_put_number_if(report->limit >= 0, "fail_over_bytes", report->limit);
    printf(",\n \"notes\": ");
    json_strings(stdout, profile->summary->caveats, profile->caveats);

    printf(",\n \"sites\": [");
    size_t listed = 0, limit = listing_limit(&report->listing), of_verdict[VERDICTS] = {0};
    FOR_EACH (leak, report->leaks)
        if (leak->rule == LEAK_NO_RULE && of_verdict[leak->verdict]++ < limit && !ferror(stdout))
            put_leak(profile, leak, listed++ == 0);
    putchar(']');
    json_put_number("omitted_sites", total.sites - (int64_t)listed);
    put_suppressed(report);
    puts("}");
}

void leaks_write(const struct leaks_report *report)
{
    (report->listing.json ? write_json : write_text)(report);
}
