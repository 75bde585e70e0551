#include "db/read/filter.h"

#include <string.h>
#include <sys/param.h>

#include "common/containers.h"
#include "common/pattern.h"
#include "common/units.h"
#include "db/read/names.h"

bool filter_parse_kind(const char *text, enum kind *kind, struct error *error)
{
    *kind = summary_kind_named(text);
    return *kind != KIND_COUNT || FAIL(error, "'%s' is not one of heap|mmap|custom", text);
}

bool filter_parse_time(const char *text, int64_t *ns, struct error *error)
{
    if (*text != '-')
        return units_parse_time(text, ns, error);
    if (!units_parse_time(text + 1, ns, error))
        return false;
    *ns = FILTER_BACK - *ns;
    return true;
}

bool filter_counts_back(const struct filter *filter)
{
    return MIN(filter->since_ns, MIN(filter->until_ns, filter->at_ns)) <= FILTER_BACK;
}

bool filter_resolve_times(struct filter *filter, const struct summary *summary, struct error *error)
{
    int64_t *times[] = {&filter->since_ns, &filter->until_ns, &filter->at_ns};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        if (*times[i] <= FILTER_BACK)
            *times[i] = MAX(summary->duration_ns - (FILTER_BACK - *times[i]), 0);
    if (filter->since_ns > filter->until_ns ||
        (filter->at_ns != FILTER_PEAK && filter->since_ns > filter->at_ns))
        return FAIL(error, "the range of time is empty: --since %s is later than %s",
                    units_time(filter->since_ns).text,
                    filter->since_ns > filter->until_ns ? "--until" : "--at");
    return true;
}

bool filter_parse_moment(const char *text, int64_t *ns, struct error *error)
{
    bool peak = strcmp(text, "peak") == 0;
    if (!peak && strcmp(text, "end") != 0)
        return filter_parse_time(text, ns, error) ||
               FAIL(error, "%s, or as peak or end", error->message);
    *ns = peak ? FILTER_PEAK : FILTER_END;
    return true;
}

static bool is_number(const char *text, int64_t *number)
{
    char *end;
    *number = strtoll(text, &end, 10);
    return end != text && !*end;
}

bool filter_has_process(const struct filter *filter, const struct summary *summary,
                        const struct summary_process *process)
{
    int64_t number;
    if (!filter->process)
        return true;
    if (!is_number(filter->process, &number)) {
        AUTO_FREE char *program = summary_program(process->command);
        return pattern_match(filter->process, program) ||
               pattern_match(filter->process, process->command);
    }
    if (process->id == number)
        FOR_EACH (other, summary->processes)
            if (other->pid == number)
                return process->pid == number;
    return process->pid == number || process->id == number;
}

bool filter_has_thread(const struct filter *filter, const struct summary *summary,
                       const struct summary_thread *thread)
{
    int64_t number;
    if (!filter->thread)
        return true;
    if (!is_number(filter->thread, &number))
        return pattern_match(filter->thread, thread->name);
    if (thread->id == number)
        FOR_EACH (other, summary->threads)
            if (other->tid == number)
                return thread->tid == number;
    return thread->tid == number || thread->id == number;
}

/* The chosen process with the highest peak of this kind, or NULL if none allocated. */
static const struct summary_total *highest(const struct filter *filter,
                                           const struct summary *summary, enum kind kind)
{
    const struct summary_total *best = NULL;
    FOR_EACH (total, summary->totals)
        if (total->kind == kind && total->figures.count &&
            filter_has_process(filter, summary, total->process) &&
            (!best || total->figures.peak_bytes > best->figures.peak_bytes))
            best = total;
    return best;
}

static enum kind kind_of(const struct filter *filter, const struct summary *summary)
{
    if (filter->kind != FILTER_ANY_KIND)
        return filter->kind;
    bool only_custom =
        !highest(filter, summary, KIND_HEAP) && highest(filter, summary, KIND_CUSTOM);
    return only_custom ? KIND_CUSTOM : KIND_HEAP;
}

int64_t filter_moment(const struct filter *filter, const struct summary *summary)
{
    if (filter->at_ns != FILTER_PEAK)
        return filter->at_ns;
    const struct summary_total *total = highest(filter, summary, kind_of(filter, summary));
    return total ? total->peak_ns : FILTER_END;
}

bool filter_resolve(struct filter *filter, const struct summary *summary, const char *path,
                    struct error *error)
{
    bool has_process = !filter->process, has_thread = !filter->thread;
    FOR_EACH (process, summary->processes)
        has_process |= filter_has_process(filter, summary, process);
    FOR_EACH (thread, summary->threads)
        has_thread |= filter_has_thread(filter, summary, thread);
    if (!has_process)
        return FAIL(error, "%s has no process '%s'; 'SELECT * FROM processes' lists them", path,
                    filter->process);
    if (!has_thread)
        return FAIL(error, "%s has no thread '%s'; 'SELECT * FROM threads' lists them", path,
                    filter->thread);
    filter->holders |= summary_is_only_scan(summary);
    filter->kind = kind_of(filter, summary);
    filter->at_ns = filter_moment(filter, summary);
    if (!filter_resolve_times(filter, summary, error))
        return false;
    if (filter->at_ns < summary->from_ns && !filter->holders)
        return FAIL(error,
                    "%s begins at %s, and cannot show what was live at %s; name an earlier file",
                    path, units_time(summary->from_ns).text, units_time(filter->at_ns).text);
    return true;
}

bool filter_needs_blocks(const struct filter *filter)
{
    return filter->thread || filter->since_ns > 0 || filter->until_ns != FILTER_END ||
           filter->at_ns != FILTER_END;
}
