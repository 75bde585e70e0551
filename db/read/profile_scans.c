#include "db/read/profile_scans.h"

#include <math.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/containers.h"
#include "common/pattern.h"
#include "db/read/blocks.h"
#include "db/read/scans.h"

enum { MOST_CAVEATS = 5 };

static bool is_nearer(const struct scan *later, const struct scan *earlier, int64_t at_ns)
{
    return at_ns == FILTER_END || fabs((double)later->time_ns - (double)at_ns) <
                                      fabs((double)earlier->time_ns - (double)at_ns);
}

static int compare_sizes(const void *left, const void *right)
{
    const struct scan *a = left, *b = right;
    if (a->result.rss_bytes != b->result.rss_bytes)
        return a->result.rss_bytes > b->result.rss_bytes ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

bool profile_scans_load(struct profile *profile, struct trace *trace, struct error *error)
{
    const struct summary *summary = profile->summary;
    AUTO_SCANS struct scan *all = NULL;
    if (!scans_load(trace, &all, error))
        return false;
    AUTO_FREE struct scan **chosen = xcalloc(arrlenu(summary->processes), sizeof(struct scan *));
    FOR_EACH (scan, all) {
        const struct summary_process *process = summary_find_process(summary, scan->process_id);
        if (!process || !filter_has_process(&profile->filter, summary, process))
            continue;
        struct scan **best = &chosen[process - summary->processes];
        if (!*best || is_nearer(scan, *best, profile->filter.at_ns))
            *best = scan;
    }
    for (ptrdiff_t i = 0; i < arrlen(summary->processes); i++) {
        if (!chosen[i])
            continue;
        if (!scans_load_details(trace, chosen[i], error))
            return false;
        arrput(profile->scans, *chosen[i]);
        chosen[i]->result = (struct scan_result){0};
    }
    if (profile->scans)
        qsort(profile->scans, arrlenu(profile->scans), sizeof *profile->scans, compare_sizes);
    return true;
}

const struct scan *profile_scans_find(const struct profile *profile, int64_t process_id)
{
    return scans_latest(profile->scans, process_id);
}

const struct summary_process *profile_scans_process(const struct profile *profile,
                                                    const struct scan *scan)
{
    return summary_find_process(profile->summary, scan->process_id);
}

/* A scan sees every block, whenever it was allocated and whether or not it was sampled. */
static bool is_only_about_recorded_blocks(enum caveat_kind kind)
{
    return kind == CAVEAT_ATTACHED || kind == CAVEAT_UNMATCHED_FREES || kind == CAVEAT_SAMPLED ||
           kind == CAVEAT_MIN_LIFETIME || kind == CAVEAT_NO_ALLOCATOR;
}

static void review_recording(struct summary *summary)
{
    struct caveat *kept = NULL;
    FOR_EACH (caveat, summary->caveats) {
        caveat->is_gap |= caveat->text && pattern_match("cannot scan *", caveat->text);
        if (is_only_about_recorded_blocks(caveat->kind))
            free(caveat->text);
        else
            arrput(kept, *caveat);
    }
    arrfree(summary->caveats);
    summary->caveats = kept;
}

static void add_doubts(struct profile *profile, const struct scan *scan)
{
    const struct scan_result *result = &scan->result;
    if (!result->complete)
        CAVEAT_ADD(profile->caveats, CAVEAT_SCAN_INCOMPLETE, .amount = arrlen(result->doubts),
                   .whole = profile_scans_process(profile, scan)->pid,
                   .text = xstrdup(result->doubts ? result->doubts[0] : "a check failed"),
                   .process_id = scan->process_id, .is_gap = true);
    if (result->unknown_bytes)
        CAVEAT_ADD(profile->caveats, CAVEAT_SCAN_UNKNOWN, .amount = (int64_t)result->unknown_bytes,
                   .whole = profile_scans_process(profile, scan)->pid,
                   .process_id = scan->process_id, .is_gap = true);
}

/* Several processes are scanned in turn as a recording ends, so a little time may follow a scan. */
static void add_age(struct profile *profile, const struct scan *scan, int64_t last_allocation_ns)
{
    const struct summary *summary = profile->summary;
    const struct summary_process *process = profile_scans_process(profile, scan);
    int64_t end_ns = MIN(summary_process_end(summary, process), last_allocation_ns);
    if (profile->filter.at_ns == FILTER_END &&
        (double)end_ns - (double)scan->time_ns > (double)MAX(SECOND, summary->duration_ns / 10))
        CAVEAT_ADD(profile->caveats, CAVEAT_SCAN_EARLY, .amount = scan->time_ns,
                   .whole = process->pid, .process_id = scan->process_id, .is_gap = true);
}

/* A process that calls exec goes on as a later one with the same PID. */
static void add_unscanned(struct profile *profile)
{
    const struct summary *summary = profile->summary;
    struct {
        int64_t key;
        bool value;
    } *is_covered = NULL;
    FOR_EACH (process, summary->processes)
        hmput(is_covered, process->pid,
              !filter_has_process(&profile->filter, summary, process) ||
                  profile_scans_find(profile, process->id));
    int64_t count = 0, pid = 0;
    for (ptrdiff_t i = 0; i < hmlen(is_covered); i++)
        if (!is_covered[i].value && count++ == 0)
            pid = is_covered[i].key;
    hmfree(is_covered);
    if (count)
        CAVEAT_ADD(profile->caveats, CAVEAT_NOT_SCANNED, .amount = count, .whole = pid,
                   .is_gap = true);
}

static bool explain_no_scan(const struct profile *profile, struct trace *trace, struct error *error)
{
    const char *path = trace_path(trace);
    const char *which = profile->filter.process ? " of that process" : "";
    FOR_EACH (caveat, profile->summary->caveats)
        if (caveat->text && pattern_match("cannot scan *", caveat->text))
            return FAIL(error, "%s has no scan%s: %s", path, which, caveat->text);
    if (profile->summary->state == TRACE_RECORDING)
        return FAIL(error, "%s has no scan%s yet; 'alloctrace scan %s' takes one", path, which,
                    path);
    return FAIL(error, "%s has no scan%s; record with --scan, or run 'alloctrace scan -p PID'",
                path, which);
}

bool profile_scans_require(struct profile *profile, struct trace *trace, struct error *error)
{
    const struct filter *filter = &profile->filter;
    if (filter->thread || filter->since_ns > 0 || filter->until_ns != FILTER_END)
        return FAIL(error, "a scan does not know when or by which thread a block was allocated; "
                           "drop the filter by time or thread");
    if (filter->kind == KIND_MMAP)
        return FAIL(error, "a scan lists the blocks of the heap and no mappings; drop --kind");
    if (filter->kind == KIND_CUSTOM)
        return FAIL(error,
                    "a scan lists the blocks of the heap and none of --hook; use --kind heap");
    int64_t last_allocation_ns;
    if (!profile_scans_load(profile, trace, error) ||
        !blocks_last_allocation(trace, &last_allocation_ns, error))
        return false;
    if (!profile->scans)
        return explain_no_scan(profile, trace, error);
    profile->estimated = false;
    review_recording(profile->summary);
    add_unscanned(profile);
    FOR_EACH (scan, profile->scans) {
        if (arrlen(profile->caveats) >= MOST_CAVEATS)
            break;
        add_doubts(profile, scan);
        add_age(profile, scan, last_allocation_ns);
    }
    return true;
}
