#include "db/describe/overview.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "common/containers.h"
#include "common/lines.h"
#include "db/describe/describe.h"
#include "db/describe/scan_screen.h"
#include "db/describe/table.h"
#include "db/read/names.h"
#include "db/read/profile_scans.h"

enum { MOST_RSS_ACCOUNTS = 3 };

void overview_recording(const struct summary *summary, char ***lines)
{
    arrput(*lines, xformat("Command   %s", summary->command));
    if (summary_is_only_scan(summary)) {
        arrput(*lines, xformat("Scanned   %s", summary->started));
        return;
    }
    arrput(*lines,
           xformat("Recorded  %s, for %s, %sby the %s engine", summary->started,
                   units_time(summary->duration_ns).text,
                   strcmp(summary->mode, "attach") == 0 ? "attached, " : "", summary->engine));
    arrput(*lines, xformat("Ended     %s", summary->state == TRACE_FINISHED ? summary->ended
                                           : summary->state == TRACE_CUT_OFF
                                               ? "cut off"
                                               : "not yet: it is still recording"));
}

void overview_scans(const struct profile *profile, char ***lines)
{
    const struct summary *summary = profile->summary;
    for (ptrdiff_t i = 0; i < arrlen(profile->scans) && i < MOST_RSS_ACCOUNTS; i++) {
        const struct scan *scan = &profile->scans[i];
        AUTO_FREE char *process = describe_process(summary, profile_scans_process(profile, scan));
        AUTO_FREE char *heading = scan_screen_heading(scan);
        AUTO_FREE char *moment = xformat("at %s: ", units_time(scan->time_ns).text);
        arrput(*lines, xformat("Scan      %s%s%s", process,
                               summary_is_only_scan(summary) ? "" : moment, heading));
    }
    if (arrlen(profile->scans) > MOST_RSS_ACCOUNTS)
        arrput(*lines, xformat("          Smaller processes that have a scan: %td.",
                               arrlen(profile->scans) - MOST_RSS_ACCOUNTS));
}

static struct units_text share_of(int64_t part, int64_t whole)
{
    return describe_share(whole > 0 ? (double)part / (double)whole : 0);
}

char *overview_rss_ends(const struct summary *summary, const struct rss_account *account)
{
    const struct summary_process *process = account->process;
    bool goes_on = summary->state == TRACE_RECORDING && process->end_ns < 0;
    char *text = xformat("%s at the start, %s %s (%s%s)", units_size(process->rss.first).text,
                         units_size(process->rss.last).text, goes_on ? "now" : "at the end",
                         account->growth > 0 ? "+" : "", units_size(account->growth).text);
    if (arrlen(summary->processes) > 1) {
        AUTO_FREE char *program = summary_program(process->command);
        lines_extend(&text, " in %" PRId64 " %.20s", process->pid, program);
    }
    return text;
}

char *overview_rss_explained(const struct summary *summary, const struct rss_account *account)
{
    const struct summary_rss *rss = &account->process->rss;
    const char *about = summary->sample_bytes ? "~" : "";
    char *text = xformat("live blocks explain %s%s of it", about,
                         share_of(account->explained, rss->last).text);
    if (account->growth <= 0)
        return text;
    lines_extend(&text, " and %s%s of the growth", about,
                 share_of(account->explained_growth, account->growth).text);
    int64_t rest = account->growth - account->explained_growth;
    int64_t in_files = account->growth - MIN(MAX(rss->own_growth, 0), account->growth);
    if (MIN(in_files, rest) > account->growth / 10)
        lines_extend(&text, "; files and shared memory %s",
                     share_of(MIN(in_files, rest), account->growth).text);
    return text;
}

void overview_rss(const struct summary *summary, const struct filter *filter, char ***lines)
{
    struct rss_account *accounts =
        summary_is_only_scan(summary) ? NULL : rss_accounts(summary, filter);
    for (ptrdiff_t i = 0; i < arrlen(accounts) && i < MOST_RSS_ACCOUNTS; i++) {
        AUTO_FREE char *ends = overview_rss_ends(summary, &accounts[i]);
        AUTO_FREE char *explained = overview_rss_explained(summary, &accounts[i]);
        arrput(*lines, xformat("RSS       %s;", ends));
        arrput(*lines, xformat("          %s", explained));
    }
    arrfree(accounts);
}

static int compare_modules(const void *left, const void *right)
{
    const struct summary_hook *a = left, *b = right;
    int order = strcmp(a->module, b->module);
    return order ? order : strcmp(a->function, b->function);
}

static void overview_hooks(const struct summary *summary, char ***lines)
{
    size_t count = arrlenu(summary->hooks);
    if (count == 0) {
        arrput(*lines, xstrdup("Nothing was hooked."));
        return;
    }
    AUTO_FREE struct summary_hook *hooks = xcalloc(count, sizeof *hooks);
    memcpy(hooks, summary->hooks, count * sizeof *hooks);
    qsort(hooks, count, sizeof *hooks, compare_modules);
    for (size_t i = 0; i < count;) {
        const char *module = hooks[i].module, *separator = ":";
        char *line = xformat("Hooked in %s", names_base(module));
        size_t idle = 0;
        while (i < count && strcmp(hooks[i].module, module) == 0) {
            const struct summary_hook *hook = &hooks[i];
            uint64_t calls = 0;
            for (; i < count && compare_modules(hook, &hooks[i]) == 0; i++)
                calls += (uint64_t)hooks[i].calls;
            idle += !calls;
            if (calls) {
                lines_extend(&line, "%s %s (%s)", separator, hook->function,
                             units_count((int64_t)calls).text);
                separator = ",";
            }
        }
        if (idle)
            lines_extend(&line, "%s %zu with no calls counted", *separator == ',' ? ", and" : ":",
                         idle);
        arrput(*lines, line);
    }
}

void overview_coverage(const struct summary *summary, char ***lines)
{
    overview_hooks(summary, lines);
    struct units_text unmatched = summary->sample_bytes ? (struct units_text){"not counted"}
                                                        : units_count(summary->unmatched_frees);
    arrput(*lines, xformat("Stacks: %s, cut: %s. Unmatched frees: %s. Lost events: %s.",
                           units_count(summary->stacks).text,
                           units_count(summary->cut_by_depth + summary->cut_by_unwind).text,
                           unmatched.text, units_count(summary->lost_events).text));
}

static void add_total(struct table *table, const struct summary *summary,
                      const struct summary_total *total)
{
    const struct figures *figures = &total->figures;
    bool estimated = summary_is_estimate(summary, total->kind);
    const struct units_text cells[] = {
        describe_amount(estimated, "", units_size(figures->peak_bytes)),
        units_time(total->peak_ns),
        describe_amount(estimated, "", units_size(figures->live_bytes)),
        describe_amount(estimated, "", units_count(figures->live_count)),
        describe_amount(estimated, "", units_size(figures->bytes)),
        describe_amount(estimated, "", units_count(figures->count)),
        describe_amount(estimated, "", units_count(figures->temporary)),
    };
    table_add(table, schema_kind_name(total->kind), false);
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        table_add(table, cells[i].text, true);
    if (arrlen(summary->processes) > 1) {
        AUTO_FREE char *process =
            xformat("%" PRId64 " %.40s", total->process->pid, total->process->command);
        table_add(table, process, false);
    }
}

void overview_totals(const struct summary *summary, const struct filter *filter, size_t most,
                     char ***lines)
{
    static const char *const headings[] = {"TOTALS", "PEAK",  "PEAK AT", "LIVE",   "LIVE COUNT",
                                           "BYTES",  "COUNT", "TEMP",    "PROCESS"};
    struct summary_total *totals = NULL;
    FOR_EACH (total, summary->totals)
        if ((total->kind == KIND_HEAP || total->figures.count) &&
            filter_has_process(filter, summary, total->process))
            arrput(totals, *total);
    summary_sort_totals(totals);

    struct table table = {.columns = COUNT_OF(headings) - (arrlen(summary->processes) <= 1)};
    for (size_t i = 0; i < table.columns; i++)
        table_add(&table, headings[i], false);
    size_t seen[KIND_COUNT] = {0};
    FOR_EACH (total, totals)
        if (seen[total->kind]++ < most)
            add_total(&table, summary, total);
    table_drain(&table, lines);
    table_free(&table);
    if (seen[KIND_HEAP] > most)
        arrput(*lines, xformat("Processes with lower peaks, not listed: %zu. --process picks one.",
                               seen[KIND_HEAP] - most));
    arrfree(totals);
}
