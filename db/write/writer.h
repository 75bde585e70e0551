/*
 * The write side of a trace. Rows are gathered into batches, which a thread of the writer's own
 * stores. For use by one thread. After a failure, rows are dropped and the file keeps its last
 * commit.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/error.h"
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

/* Waits for the commits so far. */
void writer_wait(struct writer *writer);

bool writer_has_failed(struct writer *writer, struct error *error);

int64_t writer_rows_added(const struct writer *writer);

/* The size of the database at the last commit, and a guess at it once all rows are stored. */
int64_t writer_size(struct writer *writer);
int64_t writer_expected_size(struct writer *writer);
