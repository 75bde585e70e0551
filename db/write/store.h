/* The SQL behind the writer. Private to it, and for one thread at a time. */
#pragma once

#include "common/error.h"
#include "db/write/batch.h"
#include "db/write/rotation.h"

/* Returns NULL on failure, and leaves no file. */
struct store *store_open(const char *path, bool force, bool many_rows, struct error *error);
void store_close(struct store *store);

bool store_batch(struct store *store, const struct batch *batch, struct error *error);

bool store_commit(struct store *store, struct error *error);

/* The log is the -wal file, which cannot be emptied while a reader has a transaction open. */
struct store_size {
    int64_t database, log;
};

/* Just after a commit. Unless `limit` is 0, it tries to keep the sum below that. */
struct store_size store_measure(struct store *store, int64_t limit);

/* Fails if the file has been deleted or truncated. */
bool store_still_exists(struct store *store, struct error *error);

/* After a failure, takes back all since the last commit, so that it can be stored again. */
void store_undo(struct store *store);

enum store_rotation { STORE_ROTATED, STORE_STAYED, STORE_BROKEN };

/*
 * Just after a commit, finishes the file and goes on in a new one, which carry.c fills. The new one
 * gets its name only once it is whole. If it cannot be made, the old one goes on: STORE_STAYED.
 */
enum store_rotation store_rotate(struct store **store, const char *path,
                                 const struct rotation *rotation, struct error *error);
