/*
 * Shows a trace of an older format as one of the present format, with no change to the file.
 *
 * SQLite looks for a name among a connection's temporary objects first. So a table that the file
 * lacks becomes an empty temporary one, a table that lacks columns is hidden by a temporary view
 * that adds them with their DEFAULT, and every view is defined anew. All of that is derived from
 * schema.sql, so a new table, column or view needs no code here.
 */
#pragma once

#include <sqlite3.h>

/* Does nothing to a trace of the present format. Returns an SQLite result code. */
int migration_apply(sqlite3 *db);
