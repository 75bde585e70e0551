#include "db/read/summary.h"

#include <inttypes.h>
#include <string.h>

#include "common/containers.h"
#include "common/pattern.h"
#include "db/read/jit_gaps.h"
#include "db/read/names.h"
#include "db/read/query.h"

static char *copy(const struct query *row, int column)
{
    const char *text = query_text(row, column);
    return xstrdup(text ? text : "");
}

#define META(key) "(SELECT value FROM meta WHERE key = '" key "')"

static void read_meta(struct summary *summary, struct query *row)
{
    char **texts[] = {&summary->command, &summary->engine, &summary->mode, &summary->started,
                      &summary->ended};
    int64_t *numbers[] = {&summary->duration_ns,  &summary->sample_bytes, &summary->min_lifetime_ns,
                          &summary->lost_events,  &summary->depth,        &summary->stopped_ns,
                          &summary->recorder_pid, &summary->from_ns};
    int column = 0;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = copy(row, column++);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *numbers[i] = query_integer(row, column++);
    if (summary->from_ns < 0 || summary->duration_ns < 0 || summary->duration_ns > INT64_MAX / 2)
        QUERY_DAMAGED(row, "its duration is impossible");
    summary->state = *summary->ended                  ? TRACE_FINISHED
                     : trace_is_recording(row->trace) ? TRACE_RECORDING
                                                      : TRACE_CUT_OFF;
    summary->lacks_log = row->trace->lacks_log;
}

static void read_process(struct summary *summary, struct query *row)
{
    struct summary_process process = {
        .id = query_integer(row, 0),
        .pid = query_integer(row, 1),
        .parent_id = query_integer(row, 2),
        .start_ns = query_integer(row, 3),
        .end_ns = query_integer(row, 4),
        .exit_status = query_integer(row, 5),
        .command = copy(row, 6),
        .rss =
            {
                .first = query_integer(row, 7),
                .last = query_integer(row, 8),
                .own_growth = query_integer(row, 9),
                .tells_files_apart = !query_is_null(row, 9),
                .static_bytes = query_integer(row, 10),
            },
    };
    if (process.rss.first < 0 || process.rss.last < 0)
        process.rss = (struct summary_rss){.first = -1, .last = -1};
    if (!process.rss.tells_files_apart)
        process.rss.own_growth = process.rss.last - process.rss.first;
    arrput(summary->processes, process);
}

static void read_thread(struct summary *summary, struct query *row)
{
    struct summary_thread thread = {query_integer(row, 0), query_integer(row, 1),
                                    query_integer(row, 2), copy(row, 3)};
    arrput(summary->threads, thread);
}

static int compare_process(const void *id, const void *process)
{
    int64_t wanted = *(const int64_t *)id, found = ((const struct summary_process *)process)->id;
    return (wanted > found) - (wanted < found);
}

const struct summary_process *summary_find_process(const struct summary *summary, int64_t id)
{
    if (!summary->processes)
        return NULL;
    return bsearch(&id, summary->processes, arrlenu(summary->processes), sizeof *summary->processes,
                   compare_process);
}

enum kind summary_kind_named(const char *name)
{
    enum kind kind = 0;
    while (kind < KIND_COUNT && strcmp(name, schema_kind_name(kind)) != 0)
        kind++;
    return kind;
}

static void read_total(struct summary *summary, struct query *row)
{
    struct summary_total total = {
        .id = query_integer(row, 0),
        .process = summary_find_process(summary, query_integer(row, 1)),
        .figures = {.peak_bytes = query_integer(row, 3),
                    .live_bytes = query_integer(row, 4),
                    .live_count = query_integer(row, 5),
                    .bytes = query_integer(row, 6),
                    .count = query_integer(row, 7),
                    .temporary = query_integer(row, 8)},
        .peak_ns = query_integer(row, 9),
        .peak_epoch = query_integer(row, 10),
        .unmatched_frees = query_integer(row, 11),
    };
    AUTO_FREE char *kind = copy(row, 2);
    total.kind = summary_kind_named(kind);
    if (total.process && total.kind != KIND_COUNT)
        arrput(summary->totals, total);
    else
        QUERY_DAMAGED(row, "total %" PRId64 " has no process or no kind", total.id);
}

static void read_hook(struct summary *summary, struct query *row)
{
    struct summary_hook hook = {query_integer(row, 0), query_integer(row, 1), copy(row, 2),
                                copy(row, 3)};
    arrput(summary->hooks, hook);
}

static void read_stacks(struct summary *summary, struct query *row)
{
    summary->stacks = query_integer(row, 0);
    summary->cut_by_depth = query_integer(row, 1);
    summary->cut_by_unwind = query_integer(row, 2);
}

static void read_note(struct summary *summary, struct query *row)
{
    CAVEAT_ADD(summary->caveats, CAVEAT_FROM_RECORDER, .text = copy(row, 0),
               .is_gap = query_integer(row, 1), .process_id = query_integer(row, 2));
}

/* A column of the timeline of process `p`, at its first (ASC) or last (DESC) reading of RSS. */
#define AT_END(column, order)                                                                      \
    "(SELECT " column                                                                              \
    " FROM timeline WHERE process_id = p.id AND rss_bytes > 0 ORDER BY time_ns " order " LIMIT 1)"

static const struct {
    void (*read)(struct summary *, struct query *);
    const char *sql;
} parts[] = {
    /* clang-format off */
    {read_meta, "SELECT " META("command") "," META("engine") "," META("mode") "," META("started") ","
                META("ended") "," META("duration_ns") "," META("sample_bytes") ","
                META("min_lifetime_ns") "," META("lost_events") "," META("depth") ","
                META("stopped_ns") "," META("recorder_pid") "," META("from_ns")},
    {read_process, "SELECT id, pid, parent_id, start_ns, ifnull(end_ns, -1), "
                   "ifnull(exit_status, -1), command, "
                   "ifnull(" AT_END("rss_bytes", "ASC") ", -1), "
                   "ifnull(" AT_END("rss_bytes", "DESC") ", -1), "
                   AT_END("anon_bytes", "DESC") " - " AT_END("anon_bytes", "ASC") ", static_bytes "
                   "FROM processes p ORDER BY id"},
    /* clang-format on */
    {read_thread, "SELECT id, process_id, tid, name FROM threads ORDER BY id"},
    {read_total, "SELECT id, process_id, kind, peak_bytes, live_bytes, live_count, bytes, count, "
                 "temporary, peak_ns, peak_epoch, unmatched_frees FROM total_rows ORDER BY id"},
    {read_hook, "SELECT process_id, calls, function, module FROM hooks "
                "ORDER BY calls DESC, function"},
    {read_stacks, "SELECT (SELECT count(*) FROM stacks), sum(cut = 'depth'), sum(cut = 'unwind') "
                  "FROM stacks WHERE cut IS NOT NULL"},
    /* Format 1 has no column for gaps, but begins that of an early end with these words. */
    {read_note,
     "SELECT text, max(ifnull(gap, 0) OR text LIKE 'the recording ended early%'), "
     "CASE count(DISTINCT ifnull(process_id, 0)) WHEN 1 THEN process_id END "
     "FROM (SELECT *, row_number() OVER () AS place FROM notes) GROUP BY text ORDER BY min(place)"},
};

static bool hooks_an_allocator(const struct summary *summary)
{
    FOR_EACH (hook, summary->hooks)
        if (!pattern_match("m*map*", hook->function) && !pattern_match("*brk", hook->function) &&
            strcmp(hook->function, "syscall") != 0)
            return true;
    return false;
}

static bool has_gap(const struct caveat *caveats)
{
    FOR_EACH (caveat, caveats)
        if (caveat->is_gap)
            return true;
    return false;
}

/* Puts what the figures imply ahead of the recorder's own notes. */
static void add_caveats(struct summary *summary)
{
    struct caveat *notes = summary->caveats;
    summary->caveats = NULL;
    uint64_t unmatched = 0;
    FOR_EACH (total, summary->totals)
        unmatched += (uint64_t)total->unmatched_frees;
    summary->unmatched_frees = (int64_t)unmatched;

    if (summary->state == TRACE_CUT_OFF)
        CAVEAT_ADD(summary->caveats, summary->lacks_log ? CAVEAT_LOG_MISSING : CAVEAT_CUT_OFF,
                   .amount = summary->duration_ns, .is_gap = true);
    if (summary->state == TRACE_FINISHED && !summary_is_only_scan(summary) &&
        !hooks_an_allocator(summary) && !has_gap(notes))
        CAVEAT_ADD(summary->caveats, CAVEAT_NO_ALLOCATOR, .is_gap = true);
    bool was_forced =
        pattern_match("--max-size *", summary->ended) || strcmp(summary->ended, "an error") == 0;
    if (was_forced && !has_gap(notes))
        CAVEAT_ADD(summary->caveats, CAVEAT_ENDED_EARLY, .amount = summary->duration_ns,
                   .text = xstrdup(summary->ended), .is_gap = true);
    if (summary->lost_events)
        CAVEAT_ADD(summary->caveats, CAVEAT_LOST_EVENTS, .amount = summary->lost_events,
                   .is_gap = true);
    if (summary->sample_bytes)
        CAVEAT_ADD(summary->caveats, CAVEAT_SAMPLED, .amount = summary->sample_bytes);
    FOR_EACH (note, notes)
        arrput(summary->caveats, *note);
    arrfree(notes);
    if (strcmp(summary->mode, "attach") == 0)
        CAVEAT_ADD(summary->caveats, CAVEAT_ATTACHED);
    if (unmatched)
        CAVEAT_ADD(summary->caveats, CAVEAT_UNMATCHED_FREES, .amount = summary->unmatched_frees);
    if (summary->cut_by_depth)
        CAVEAT_ADD(summary->caveats, CAVEAT_CUT_BY_DEPTH, .amount = summary->cut_by_depth,
                   .whole = summary->stacks);
    if (summary->cut_by_unwind)
        CAVEAT_ADD(summary->caveats, CAVEAT_CUT_BY_UNWIND, .amount = summary->cut_by_unwind,
                   .whole = summary->stacks);
    if (summary->min_lifetime_ns)
        CAVEAT_ADD(summary->caveats, CAVEAT_MIN_LIFETIME, .amount = summary->min_lifetime_ns);
}

struct summary *summary_load(struct trace *trace, struct error *error)
{
    struct summary *summary = xcalloc(1, sizeof *summary);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct query query = query_start(trace, parts[i].sql, error);
        while (query_next(&query))
            parts[i].read(summary, &query);
        if (!query_finish(&query)) {
            summary_free(summary);
            return NULL;
        }
    }
    add_caveats(summary);
    if (!jit_gaps_add(trace, &summary->caveats, error)) {
        summary_free(summary);
        return NULL;
    }
    return summary;
}

void summary_free_caveats(struct caveat *caveats)
{
    FOR_EACH (caveat, caveats)
        free(caveat->text);
    arrfree(caveats);
}

void summary_free(struct summary *summary)
{
    if (!summary)
        return;
    FOR_EACH (process, summary->processes)
        free(process->command);
    FOR_EACH (thread, summary->threads)
        free(thread->name);
    FOR_EACH (hook, summary->hooks) {
        free(hook->function);
        free(hook->module);
    }
    arrfree(summary->processes);
    arrfree(summary->threads);
    arrfree(summary->totals);
    arrfree(summary->hooks);
    summary_free_caveats(summary->caveats);
    free(summary->command);
    free(summary->engine);
    free(summary->mode);
    free(summary->started);
    free(summary->ended);
    free(summary);
}

bool summary_is_only_scan(const struct summary *summary)
{
    return strcmp(summary->mode, "scan") == 0;
}

bool summary_is_estimate(const struct summary *summary, enum kind kind)
{
    return kind_is_sampled(summary->sample_bytes, kind);
}

int64_t summary_process_end(const struct summary *summary, const struct summary_process *process)
{
    return process && process->end_ns >= 0 ? process->end_ns : summary->duration_ns;
}

static int compare_peaks(const void *left, const void *right)
{
    const struct summary_total *a = left, *b = right;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    int order = figures_compare(&a->figures, &b->figures, METRIC_PEAK);
    return order ? order : (a->id > b->id) - (a->id < b->id);
}

void summary_sort_totals(struct summary_total *totals)
{
    if (totals)
        qsort(totals, arrlenu(totals), sizeof *totals, compare_peaks);
}

char *summary_program(const char *command)
{
    AUTO_FREE char *path = xformat("%.*s", (int)strcspn(command, " "), command);
    return xstrdup(names_base(path));
}
