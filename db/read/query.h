/*
 * Reading rows, for the files of db/read. A failure at any step is kept for query_finish:
 *
 *     struct query query = query_start(trace, "SELECT ...", error);
 *     while (query_next(&query))
 *         use(query_integer(&query, 0));
 *     return query_finish(&query);
 */
#pragma once

#include "db/read/batch.h"
#include "db/read/trace_private.h"

struct query {
    struct trace *trace;
    sqlite3_stmt *statement;
    struct error *error;
    bool failed;
};

struct query query_start(struct trace *trace, const char *sql, struct error *error);

/* Sets the parameter ?NUMBER. */
void query_bind(struct query *query, int number, int64_t value);

bool query_next(struct query *query);

/* Ends the query as failed, because of what a row holds. */
#define QUERY_DAMAGED(query, ...)                                                                  \
    ((query)->failed = !trace_damaged((query)->trace, (query)->error, __VA_ARGS__))

/* Returns whether all went well. If not, the error is set. */
bool query_finish(struct query *query);

/*
 * The same for a long table of integers, many rows at a time:
 *
 *     query = query_start_batches(&batch, trace, "SELECT 1 FROM t WHERE " BATCH("a, b"), error);
 *     while (query_next_batch(&batch, &query))
 *         for (size_t i = 0; i < batch.count && !query.failed; i++)
 *             use(batch.rows[i][0], batch.rows[i][1]);
 */
struct query query_start_batches(struct batch *batch, struct trace *trace, const char *sql,
                                 struct error *error);

/* Fills the batch with at least one row, or returns false. */
bool query_next_batch(struct batch *batch, struct query *query);

static inline int64_t query_integer(const struct query *query, int column)
{
    return sqlite3_column_int64(query->statement, column);
}

static inline bool query_is_null(const struct query *query, int column)
{
    return sqlite3_column_type(query->statement, column) == SQLITE_NULL;
}

/* NULL for NULL. It lasts until the next row. */
static inline const char *query_text(const struct query *query, int column)
{
    return (const char *)sqlite3_column_text(query->statement, column);
}

/* A table's ids, added in rising order, each with a number of the caller's. An stb_ds array. */
struct id_entry {
    int64_t id;
    uint32_t value;
};

/* NULL if there is no such id. */
const struct id_entry *query_find_id(const struct id_entry *ids, int64_t id);

/* A hint that this id will soon be looked for. */
void query_expect_id(const struct id_entry *ids, int64_t id);
