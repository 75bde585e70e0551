#include "db/describe.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/containers.h"
#include "db/lines.h"
#include "db/names.h"
#include "db/table.h"

const char *describe_heading(enum metric metric)
{
    static const char *const headings[METRICS] = {"PEAK",  "LIVE", "BYTES",
                                                  "COUNT", "TEMP", "FIRST"};
    return headings[metric];
}

static struct units_text prefixed(const char *first, const char *second, struct units_text text)
{
    struct units_text out;
    snprintf(out.text, sizeof out.text, "%s%s%.28s", first, second, text.text);
    return out;
}

static bool is_unknown(const struct profile *profile, int64_t value, enum metric metric)
{
    struct error why;
    return !profile_has_metric(profile, metric, &why) ||
           (metric == METRIC_FIRST && value == INT64_MAX);
}

static bool is_size(enum metric metric)
{
    return metric == METRIC_PEAK || metric == METRIC_LIVE || metric == METRIC_BYTES;
}

static const char *plus_sign(const struct profile *profile, int64_t value)
{
    return profile->is_difference && value > 0 ? "+" : "";
}

struct units_text describe_figure(const struct profile *profile, const struct figures *figures,
                                  enum metric metric)
{
    int64_t value = figures_get(figures, metric);
    if (is_unknown(profile, value, metric))
        return (struct units_text){"-"};
    if (metric == METRIC_FIRST)
        return units_time(value);
    return prefixed(profile->estimated ? "~" : "", plus_sign(profile, value),
                    is_size(metric) ? units_size(value) : units_count(value));
}

/* At most five characters. */
static struct units_text abbreviate(uint64_t amount, bool as_size)
{
    struct units_text out;
    if (amount < (as_size ? 1024 : 100000)) {
        snprintf(out.text, sizeof out.text, "%" PRIu64 "%s", amount, as_size ? "B" : "");
        return out;
    }
    const char *unit = as_size ? "KMGTPE" : "kMGTPE";
    double base = as_size ? 1024 : 1000, scaled = (double)amount / base;
    for (; scaled >= base - 0.5; unit++)
        scaled /= base;
    int tenths = (int)(scaled * 10 + 0.5);
    if (tenths < 1000)
        snprintf(out.text, sizeof out.text, "%d.%d%c", tenths / 10, tenths % 10, *unit);
    else
        snprintf(out.text, sizeof out.text, "%d%c", (int)(scaled + 0.5), *unit);
    return out;
}

struct units_text describe_figure_briefly(const struct profile *profile,
                                          const struct figures *figures, enum metric metric)
{
    int64_t value = figures_get(figures, metric);
    if (is_unknown(profile, value, metric))
        return (struct units_text){"-"};
    if (metric != METRIC_FIRST)
        return prefixed(profile->estimated ? "~" : "", value < 0 ? "-" : plus_sign(profile, value),
                        abbreviate(figures_weight(figures, metric), is_size(metric)));
    struct units_text time = units_time(value);
    char *space = strchr(time.text, ' ');
    if (space)
        memmove(space - (strlen(time.text) > 7 ? 2 : 0), space + 1, strlen(space));
    return time;
}

struct units_text describe_share(double share)
{
    struct units_text out = {"<1%"};
    if (share == 0 || share >= 0.005)
        snprintf(out.text, sizeof out.text, "%d%%",
                 share < 1 && share > 0.99 ? 99 : (int)(share * 100 + 0.5));
    return out;
}

static bool is_by_function(enum grouping grouping)
{
    return grouping == GROUP_FUNCTION || grouping == GROUP_LINE;
}

const char *describe_name(const struct frame *frame, enum grouping grouping, bool whole)
{
    if (frame->artificial || is_by_function(grouping))
        return whole ? frame->name : frame->short_name;
    const char *path = grouping == GROUP_FILE && frame->file ? frame->file : frame->module;
    return !path ? "[no module]" : whole ? path : names_base(path);
}

struct place_text describe_frame_place(const struct frame *frame)
{
    struct place_text out = {""};
    if (frame->file && frame->line)
        snprintf(out.text, sizeof out.text, "%.200s:%d", names_base(frame->file), frame->line);
    else if (frame->function && frame->module)
        snprintf(out.text, sizeof out.text, "%.200s", names_base(frame->module));
    return out;
}

struct place_text describe_place(const struct call_node *node, enum grouping grouping)
{
    struct place_text out = {""};
    if (is_by_function(grouping))
        out = describe_frame_place(node->frame);
    /* With no lines, only the offset tells two calls in one function apart. */
    size_t length = strlen(out.text);
    if (grouping == GROUP_LINE && length && !node->frame->line)
        snprintf(out.text + length, sizeof out.text - length, "+0x%" PRIx64, node->frame->offset);
    else if (length && node->several_lines)
        out.text[length] = '+';
    return out;
}

void describe_recording(const struct summary *summary, char ***lines)
{
    arrput(*lines, xformat("Command   %s", summary->command));
    arrput(*lines,
           xformat("Recorded  %s, for %s, %sby the %s engine", summary->started,
                   units_time(summary->duration_ns).text,
                   strcmp(summary->mode, "attach") == 0 ? "attached, " : "", summary->engine));
    arrput(*lines, xformat("Ended     %s", summary->state == TRACE_FINISHED ? summary->ended
                                           : summary->state == TRACE_CUT_OFF
                                               ? "cut off"
                                               : "not yet: it is still recording"));
}

static int compare_modules(const void *left, const void *right)
{
    const struct summary_hook *a = left, *b = right;
    int order = strcmp(a->module, b->module);
    return order ? order : strcmp(a->function, b->function);
}

static void describe_hooks(const struct summary *summary, char ***lines)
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

void describe_coverage(const struct summary *summary, char ***lines)
{
    describe_hooks(summary, lines);
    arrput(*lines, xformat("Stacks: %s, cut: %s. Unmatched frees: %s. Lost events: %s.",
                           units_count(summary->stacks).text,
                           units_count(summary->cut_by_depth + summary->cut_by_unwind).text,
                           units_count(summary->unmatched_frees).text,
                           units_count(summary->lost_events).text));
}

static int compare_peaks(const void *left, const void *right)
{
    const struct summary_total *a = left, *b = right;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    return figures_compare(&a->figures, &b->figures, METRIC_PEAK);
}

static void add_total(struct table *table, const struct summary *summary,
                      const struct summary_total *total)
{
    const struct figures *figures = &total->figures;
    const char *mark = summary_is_estimate(summary, total->kind) ? "~" : "";
    const struct units_text cells[] = {
        prefixed(mark, "", units_size(figures->peak_bytes)),
        units_time(total->peak_ns),
        prefixed(mark, "", units_size(figures->live_bytes)),
        prefixed(mark, "", units_count(figures->live_count)),
        prefixed(mark, "", units_size(figures->bytes)),
        prefixed(mark, "", units_count(figures->count)),
        prefixed(mark, "", units_count(figures->temporary)),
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

void describe_totals(const struct summary *summary, const struct filter *filter, size_t most,
                     char ***lines)
{
    static const char *const headings[] = {"TOTALS", "PEAK",  "PEAK AT", "LIVE",   "LIVE COUNT",
                                           "BYTES",  "COUNT", "TEMP",    "PROCESS"};
    struct summary_total *totals = NULL;
    FOR_EACH (total, summary->totals)
        if ((total->kind == KIND_HEAP || total->figures.count) &&
            filter_has_process(filter, summary, total->process))
            arrput(totals, *total);
    if (totals)
        qsort(totals, arrlenu(totals), sizeof *totals, compare_peaks);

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
