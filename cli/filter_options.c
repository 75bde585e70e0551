#include "cli/filter_options.h"

static bool set_kind(void *filter, const char *value, struct error *error)
{
    return filter_parse_kind(value, &((struct filter *)filter)->kind, error);
}

static bool add_pattern(void *list, const char *value, struct error *error)
{
    const char **patterns = list;
    for (size_t i = 0; i < FILTER_MAX_PATTERNS; i++)
        if (!patterns[i])
            return option_set_text(&patterns[i], value, error);
    return FAIL(error, "there can be at most %d patterns or paths; join some", FILTER_MAX_PATTERNS);
}

static bool set_time(void *ns, const char *value, struct error *error)
{
    return filter_parse_time(value, ns, error);
}

static bool set_at(void *filter, const char *value, struct error *error)
{
    return filter_parse_moment(value, &((struct filter *)filter)->at_ns, error);
}

static bool set_metric(void *metric, const char *value, struct error *error)
{
    return metric_parse(value, metric, error);
}

static bool set_amount(void *metric, const char *value, struct error *error)
{
    return (metric_parse(value, metric, error) && *(enum metric *)metric != METRIC_FIRST) ||
           FAIL(error, "'%s' is not one of " AMOUNT_CHOICES, value);
}

const struct command_option filter_options[] = {
    {"process", 0, "PID", "only this process, by PID or program name",
     OPTION_TEXT(struct filter, process)},
    {"thread", 0, "TID", "only what this thread allocated, by TID or name",
     OPTION_TEXT(struct filter, thread)},
    {"kind", 0, "heap|mmap|custom", "which kind of memory (default: heap)", .set = set_kind},
    {"function", 0, "PATTERN", "only stacks through a matching function",
     OPTION_TEXT(struct filter, function)},
    {"skip", 0, "PATTERN", "fold matching functions into their callers too", .set = add_pattern,
     .offset = offsetof(struct filter, skips)},
    {"own", 0, "PATH", "fold each stack to its innermost frame with source under PATH",
     .set = add_pattern, .offset = offsetof(struct filter, own)},
    {"no-fold", 0, NULL, "show wrappers such as xmalloc and std::vector",
     OPTION_FLAG(struct filter, keep_wrappers)},
    {0},
};

const struct command_option filter_range_options[] = {
    {"since", 0, "TIME", "only blocks allocated at or after TIME",
     OPTION_SETS(set_time, int64_t, struct filter, since_ns)},
    {"until", 0, "TIME", "only blocks allocated at or before TIME",
     OPTION_SETS(set_time, int64_t, struct filter, until_ns)},
    {0},
};

const struct command_option filter_moment_options[] = {
    {"at", 0, "TIME", "what was live at TIME, or at the 'peak'", .set = set_at},
    {0},
};

const struct command_option filter_holder_options[] = {
    {"holders", 0, NULL, "the holders that a scan found, in place of stacks",
     OPTION_FLAG(struct filter, holders)},
    {0},
};

const struct command_option metric_options[] = {
    {"by", 0, METRIC_CHOICES, "the figure to go by", .set = set_metric},
    {0},
};

const struct command_option amount_options[] = {
    {"by", 0, AMOUNT_CHOICES, "the figure to go by", .set = set_amount},
    {0},
};

void filter_check_range(const struct command *command, const struct filter *filter)
{
    bool count_alike = (filter->since_ns < 0) == (filter->until_ns < 0);
    if (count_alike && filter->since_ns > filter->until_ns)
        command_misused(command, "the range of time is empty: --since is later than --until");
}
