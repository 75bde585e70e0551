/*
 * A virtual table that shows one batch of rows, for INSERT ... SELECT. That takes a fifth less time
 * than binding each cell. Private to the writer.
 */
#pragma once

#include <sqlite3.h>

#include "db/write/writer.h"

struct batch_view {
    const char *types; /* of a row's cells: i for an integer, t for a text, r for a real number */
    const int64_t *cells, *end;
};

/* Adds the table `batch`, with columns c0 to c11, which shows whatever is in `*view`. */
int writer_rows_register(sqlite3 *db, const struct batch_view *view);
