#include "db/describe/describe.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/containers.h"
#include "common/lines.h"
#include "db/analysis/outline.h"
#include "db/read/names.h"

struct units_text describe_amount(bool estimated, const char *sign, struct units_text text)
{
    struct units_text out;
    snprintf(out.text, sizeof out.text, "%s%s%.28s", estimated ? "~" : "", sign, text.text);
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
    return metric_table[metric].unit == UNIT_BYTES;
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
    return describe_amount(profile->estimated, plus_sign(profile, value),
                           is_size(metric) ? units_size(value) : units_count(value));
}

struct units_text describe_briefly(uint64_t amount, bool as_size)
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
        return describe_amount(profile->estimated, value < 0 ? "-" : plus_sign(profile, value),
                               describe_briefly(figures_weight(figures, metric), is_size(metric)));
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

const char *describe_grouping(enum grouping grouping)
{
    static const char *const names[GROUPINGS] = {"function", "line", "file", "module"};
    return names[grouping];
}

bool describe_parse_grouping(const char *text, enum grouping *grouping, struct error *error)
{
    for (*grouping = 0; *grouping < GROUPINGS; ++*grouping)
        if (strcmp(text, describe_grouping(*grouping)) == 0)
            return true;
    return FAIL(error, "'%s' is not one of " GROUPING_CHOICES, text);
}

const char *describe_state(const struct summary *summary)
{
    static const char *const names[] = {"finished", "recording", "cut off"};
    return names[summary->state];
}

const char *describe_verdict(enum verdict verdict)
{
    static const char *const names[VERDICTS] = {
        [VERDICT_GROWING] = "still growing",       [VERDICT_TOO_SOON] = "too soon to tell",
        [VERDICT_FEW_SAMPLES] = "too few samples", [VERDICT_REPLACING] = "replacing older blocks",
        [VERDICT_LEVELLED] = "levelled off",       [VERDICT_ONCE] = "allocated once",
    };
    return names[verdict];
}

static void append(char **text, const char *what, const char *value)
{
    if (value)
        lines_extend(text, ", %s %s", what, value);
}

char *describe_filter(const struct filter *filter)
{
    char *text = xstrdup(filter->holders ? "holders" : schema_kind_name(filter->kind));
    append(&text, "process", filter->process);
    append(&text, "thread", filter->thread);
    append(&text, "through", filter->function);
    if (filter->since_ns > 0)
        append(&text, "since", units_time(filter->since_ns).text);
    if (filter->until_ns != FILTER_END)
        append(&text, "until", units_time(filter->until_ns).text);
    if (filter->at_ns != FILTER_END)
        append(&text, "at", units_time(filter->at_ns).text);
    return text;
}

struct units_text describe_bytes(const struct profile *profile, int64_t bytes)
{
    return describe_amount(profile->estimated, "", units_size(bytes));
}

struct units_text describe_blocks(const struct profile *profile, int64_t blocks)
{
    return describe_amount(profile->estimated, "", units_count(blocks));
}

/* An exec keeps the PID, so that alone does not tell processes apart. */
char *describe_process(const struct summary *summary, const struct summary_process *process)
{
    AUTO_FREE char *program = summary_program(process->command);
    return arrlen(summary->processes) > 1 ? xformat("[%" PRId64 " %s] ", process->pid, program)
                                          : xstrdup("");
}

char *describe_callers(const struct profile *profile, uint32_t link, int64_t frames)
{
    char *line = NULL;
    for (int64_t shown = 1; shown < frames && (link = profile->links[link].caller); shown++) {
        const struct frame *frame = profile_frame(profile, link);
        if (outline_is_startup(frame) && (frame->function || line))
            break;
        lines_extend(&line, "%s %s", line ? " <" : "from", frame->short_name);
        if (frame->line)
            lines_extend(&line, " %s", describe_frame_place(frame).text);
    }
    return line;
}
