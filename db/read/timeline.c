#include "db/read/timeline.h"

#include "common/containers.h"
#include "db/read/query.h"

bool timeline_load(struct trace *trace, const struct summary *summary, const struct filter *filter,
                   struct timeline_point **points, struct error *error)
{
    struct id_entry *processes = NULL;
    FOR_EACH (process, summary->processes)
        arrput(processes,
               ((struct id_entry){process->id, filter_has_process(filter, summary, process)}));
    AUTO_FREE struct timeline_point *latest = xcalloc(arrlenu(processes), sizeof *latest);
    struct timeline_point sum = {0};
    *points = NULL;

    /* A process drops out after its last row, unless nothing comes after that. */
    struct query query = query_start(
        trace,
        "SELECT process_id, time_ns, heap_bytes, mmap_bytes, rss_bytes, 0 FROM timeline UNION ALL "
        "SELECT id, max(end_ns, (SELECT max(time_ns) FROM timeline WHERE process_id = id)), "
        "0, 0, 0, 1 FROM processes WHERE end_ns IS NOT NULL ORDER BY 2, 6",
        error);
    while (query_next(&query)) {
        const struct id_entry *process = query_find_id(processes, query_integer(&query, 0));
        if (!process || !process->value)
            continue;
        int64_t *bytes = latest[process - processes].bytes;
        for (int series = 0; series < SERIES_COUNT; series++) {
            int64_t now = query_integer(&query, 2 + series);
            if (now < 0 ||
                __builtin_add_overflow(sum.bytes[series] - bytes[series], now, &sum.bytes[series]))
                QUERY_DAMAGED(&query, "its timeline has an impossible size");
            bytes[series] = now;
        }
        sum.time_ns = query_integer(&query, 1);
        if (!query_integer(&query, 5))
            arrput(*points, sum);
    }
    arrfree(processes);
    if (query_finish(&query))
        return true;
    arrfree(*points);
    return false;
}
