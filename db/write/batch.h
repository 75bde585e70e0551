/*
 * Some rows of one type, and a virtual table that shows them to INSERT ... SELECT. That takes a
 * fifth less time than binding each value. Private to this folder.
 */
#pragma once

#include <sqlite3.h>

#include "db/write/tables.h"

struct batch {
    enum row_type type;
    size_t count, room;
    char *rows;
};

/* Copies the row, and its texts. */
void batch_add(struct batch *batch, const void *row);

/* Frees the rows and their texts. */
void batch_destroy(const struct batch *batch);

/* Likewise, and leaves it empty. */
void batch_clear(struct batch *batch);

/* Adds the table `shown_batch`, with columns c0, c1 and so on, which shows `**shown`. */
int batch_register_table(sqlite3 *db, const struct batch *const *shown);
