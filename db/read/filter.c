#include "db/read/filter.h"

#include <string.h>

#include "common/containers.h"
#include "common/pattern.h"
#include "common/units.h"
#include "db/read/names.h"

bool filter_parse_kind(const char *text, enum kind *kind, struct error *error)
{
    *kind = summary_kind_named(text);
    return *kind != KIND_COUNT || FAIL(error, "'%s' is not one of heap|mmap|custom", text);
}

bool filter_parse_moment(const char *text, int64_t *ns, struct error *error)
{
    bool peak = strcmp(text, "peak") == 0;
    if (!peak && strcmp(text, "end") != 0)
        return units_parse_time(text, ns, error) ||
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
    if (filter->kind == FILTER_ANY_KIND)
        filter->kind = !highest(filter, summary, KIND_HEAP) && highest(filter, summary, KIND_CUSTOM)
                           ? KIND_CUSTOM
                           : KIND_HEAP;
    if (filter->at_ns == FILTER_PEAK) {
        const struct summary_total *total = highest(filter, summary, filter->kind);
        filter->at_ns = total ? total->peak_ns : FILTER_END;
    }
    if (filter->at_ns < summary->from_ns)
        return FAIL(error,
                    "%s begins at %s, and cannot show what was live at %s; name an earlier file",
                    path, units_time(summary->from_ns).text, units_time(filter->at_ns).text);
    if (filter->since_ns > filter->until_ns || filter->since_ns > filter->at_ns)
        return FAIL(error, "the range of time is empty: --since %s is later than %s",
                    units_time(filter->since_ns).text,
                    filter->since_ns > filter->until_ns ? "--until" : "--at");
    return true;
}

bool filter_needs_blocks(const struct filter *filter)
{
    return filter->thread || filter->since_ns > 0 || filter->until_ns != FILTER_END ||
           filter->at_ns != FILTER_END;
}
