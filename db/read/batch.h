/*
 * Reading long tables of integers many rows at a time. It is about twice as fast as a step and a
 * call for each value, and lets a reader prefetch what later rows will need.
 *
 *     struct batch batch;
 *     struct query query = batch_start(&batch, trace, "SELECT 1 FROM t WHERE " BATCH("a, b"), e);
 *     while (batch_next(&batch, &query))
 *         for (size_t i = 0; i < batch.count && !query.failed; i++)
 *             use(batch.rows[i][0], batch.rows[i][1]);
 *     return query_finish(&query);
 */
#pragma once

#include <stddef.h>

#include "db/read/query.h"

enum { BATCH_ROWS = 128, BATCH_COLUMNS = 11 };

/* A condition that stores these columns, NULL as 0, and is true when the batch is full. */
#define BATCH(columns) "batch(?9, " columns ")"

struct batch {
    int64_t rows[BATCH_ROWS][BATCH_COLUMNS];
    size_t count;
    bool is_last;
};

/* Adds the SQL function to a new connection. Only a caller in C can give it a batch. */
int batch_register(sqlite3 *db);

struct query batch_start(struct batch *batch, struct trace *trace, const char *sql,
                         struct error *error);

/* Fills the batch with at least one row, or returns false. */
bool batch_next(struct batch *batch, struct query *query);
