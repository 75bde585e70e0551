/* What a new file of a recording takes over from the one before it. Private to this folder. */
#pragma once

#include <sqlite3.h>

#include "db/write/rotation.h"

/*
 * Fills the empty tables of `db` from the trace at `old_path`, and notes in `meta` when it begins.
 * Returns SQLite's result code.
 */
int carry_over(sqlite3 *db, const char *old_path, const struct rotation *rotation);
