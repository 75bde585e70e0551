/*
 * An SQL function that hands long tables of integers to C many rows at a time. That is about twice
 * as fast as a step and a call for each value, and lets a reader prefetch what later rows will
 * need. query_start_batches shows its use.
 */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

/* Empties the batch, and makes it the one that BATCH in this statement fills. */
void batch_bind(struct batch *batch, sqlite3_stmt *statement);
