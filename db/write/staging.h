/*
 * The quick way into a large table. SQLite spends most of an INSERT on each value by itself, but
 * between two like tables it copies whole records, in less than half the time. So new rows are
 * gathered in a database in memory, which is then attached and copied from. Private to this folder.
 */
#pragma once

#include <sqlite3.h>

#include "db/write/tables.h"

/* Returns NULL if this SQLite cannot attach memory, as before version 3.36 it often cannot. */
struct staging *staging_new(sqlite3 *db);

/* Once the connection is closed, or after staging_end_transaction. */
void staging_free(struct staging *staging);

/* Takes a row of a table that `is_large`, whose id is higher than all before; or returns false. */
bool staging_add(struct staging *staging, enum row_type type, const char *row);

bool staging_has_rows(const struct staging *staging);

/* Whether the next batch may not fit. */
bool staging_is_nearly_full(const struct staging *staging);

/* Moves the rows into their tables, within a transaction. Returns an SQLite code. */
int staging_copy(struct staging *staging, sqlite3 *db);

/* After a commit or a rollback. Drops any rows that have not been copied. */
void staging_end_transaction(struct staging *staging, sqlite3 *db);
