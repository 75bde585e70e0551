/* The SQL behind the writer. Private to it, and for one thread at a time. */
#pragma once

#include "db/write/writer.h"

struct batch {
    enum row_type type;
    size_t rows;
    int64_t *cells;
};

size_t store_row_cells(enum row_type type);

/* Frees the cells and their texts. */
void store_free_batch(const struct batch *batch);

/* Returns NULL on failure, and leaves no file. */
struct store *store_open(const char *path, bool force, bool many_rows, struct error *error);
void store_close(struct store *store);

bool store_batch(struct store *store, const struct batch *batch, struct error *error);

/* Sets `*size` to that of the database. */
bool store_commit(struct store *store, int64_t *size, struct error *error);
