#include "db/read/query.h"

#include "common/containers.h"

struct query query_start(struct trace *trace, const char *sql, struct error *error)
{
    struct query query = {.trace = trace, .error = error};
    if (!trace_acquire(trace, error))
        query.failed = true;
    else if (sqlite3_prepare_v2(trace->db, sql, -1, &query.statement, NULL) != SQLITE_OK)
        query.failed = !trace_failed(trace, error);
    return query;
}

void query_bind(struct query *query, int number, int64_t value)
{
    if (!query->failed)
        sqlite3_bind_int64(query->statement, number, value);
}

bool query_next(struct query *query)
{
    if (query->failed)
        return false;
    int result = sqlite3_step(query->statement);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        query->failed = !trace_failed(query->trace, query->error);
    return result == SQLITE_ROW;
}

bool query_finish(struct query *query)
{
    sqlite3_finalize(query->statement);
    return !query->failed;
}

struct query query_start_batches(struct batch *batch, struct trace *trace, const char *sql,
                                 struct error *error)
{
    struct query query = query_start(trace, sql, error);
    if (!query.failed)
        batch_bind(batch, query.statement);
    return query;
}

bool query_next_batch(struct batch *batch, struct query *query)
{
    if (query->failed || batch->is_last)
        return false;
    batch->count = 0;
    batch->is_last = !query_next(query);
    return batch->count > 0 && !query->failed;
}

static int compare_ids(const void *id, const void *entry)
{
    int64_t wanted = *(const int64_t *)id, found = ((const struct id_entry *)entry)->id;
    return (wanted > found) - (wanted < found);
}

const struct id_entry *query_find_id(const struct id_entry *ids, int64_t id)
{
    /* The recorder numbers rows from 1 without gaps, but nothing may depend on that. */
    if (id >= 1 && id <= arrlen(ids) && ids[id - 1].id == id)
        return &ids[id - 1];
    return ids ? bsearch(&id, ids, arrlenu(ids), sizeof *ids, compare_ids) : NULL;
}

void query_expect_id(const struct id_entry *ids, int64_t id)
{
    if (id >= 1 && id <= arrlen(ids))
        __builtin_prefetch(&ids[id - 1]);
}
