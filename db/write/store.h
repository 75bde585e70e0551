/* The SQL behind the writer. Private to it, and for one thread at a time. */
#pragma once

#include "common/error.h"
#include "db/write/batch.h"

/* Returns NULL on failure, and leaves no file. */
struct store *store_open(const char *path, bool force, bool many_rows, struct error *error);
void store_close(struct store *store);

bool store_batch(struct store *store, const struct batch *batch, struct error *error);

/* Sets `*size` to that of the database. */
bool store_commit(struct store *store, int64_t *size, struct error *error);
