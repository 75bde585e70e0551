/*
 * The write side of a trace. Rows are gathered into batches, which a thread of the writer's own
 * stores. For use by one thread. After a failure, rows are dropped and the file keeps its last
 * commit.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/error.h"
#include "db/write/rotation.h"
#include "db/write/rows.h"

enum { WRITER_USUAL_ROW_BYTES = 36 };

/* Rows wait in memory until writer_open. */
struct writer *writer_new(void);

/* Creates the file; see file.h. `many_rows` picks larger pages. */
bool writer_open(struct writer *writer, const char *path, bool force, bool many_rows,
                 struct error *error);

/* Leaves one file, unless a reader is in the way, and frees the writer. Commits nothing. */
bool writer_close(struct writer *writer, struct error *error);

/*
 * Adds a row, given the name of its struct and its fields, and copies its texts:
 *
 *     WRITER_PUT(writer, name_row, .id = 1, .text = "main");
 *
 * It waits if the writer's thread is far behind.
 */
#define WRITER_PUT(writer, row, ...) writer_put(writer, ROW_TYPE(row), &(struct row){__VA_ARGS__})
void writer_put(struct writer *writer, enum row_type type, const void *row);

/* As writer_put for each, but takes over `rows`, which are from malloc. */
void writer_put_blocks(struct writer *writer, struct block_row *rows, size_t count);

/* Makes all rows so far visible together, soon. */
void writer_commit(struct writer *writer);

/* Waits for the commits so far, or until they have to be tried again. */
void writer_wait(struct writer *writer);

/*
 * Call before writer_open. A failure, such as a full disk, then loses nothing: rows wait in memory
 * and are tried again, until writer_close. No call that adds rows ever waits, so it is for the
 * caller to watch the backlog and add fewer.
 */
void writer_keep_trying(struct writer *writer);

/* Call before writer_open. Near this size the log is kept short; stopping is for the caller. */
void writer_limit_size(struct writer *writer, int64_t bytes);

struct writer_backlog {
    int64_t rows;
    int commits;
    bool is_retrying;
    struct error cause; /* set only if it is retrying */
};

void writer_get_backlog(struct writer *writer, struct writer_backlog *backlog);

/* Commits. Later rows go into a new file, which starts with what carry.c says. It takes over the
 * rotation's array. */
void writer_rotate(struct writer *writer, const char *path, struct rotation rotation);

/* If a new file could not be made, the error says why, and rows go on into the old one. */
enum writer_rotation { WRITER_ROTATED, WRITER_ROTATING, WRITER_NOT_ROTATED };
enum writer_rotation writer_last_rotation(struct writer *writer, struct error *error);

bool writer_has_failed(struct writer *writer, struct error *error);

int64_t writer_rows_added(const struct writer *writer);

/* The size of database and log at the last commit, and a guess at it once all rows are stored. */
int64_t writer_size(struct writer *writer);
int64_t writer_expected_size(struct writer *writer);

/* The part of that in the -wal file, which grows for as long as a reader has a transaction open. */
int64_t writer_log_size(struct writer *writer);
