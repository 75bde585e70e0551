/*
 * The write side of a trace. Rows are gathered into batches, which a thread of the writer's own
 * stores. For use by one thread. After a failure, rows are dropped and the file keeps its last
 * commit.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

/* A row's cells are the columns of its table in schema.sql, unless they are listed here. */
enum row_type {
    ROW_META_TEXT,
    ROW_META_NUMBER,
    ROW_PROCESS,
    ROW_THREAD,
    ROW_NOTE,
    ROW_MODULE,
    ROW_STACK,
    ROW_TIMELINE,
    ROW_TIMELINE_DROP, /* process_id, time_ns */
    ROW_HOOK,
    ROW_NAME,
    ROW_LOCATION,
    ROW_FRAME,
    ROW_NODE,
    ROW_TOTAL,
    ROW_SITE,
    ROW_CALL,
    ROW_BLOCK,       /* ids count up from 1 */
    ROW_BLOCK_RANGE, /* id, address, size: what is left of a mapping */
    ROW_BLOCK_FREE,  /* id, free_ns, free_call_id; quickest in the order of the ids */
    ROW_UNMATCHED,
    ROW_TYPES
};

#define CELL_NULL INT64_MIN

enum { WRITER_USUAL_ROW_BYTES = 36 };

struct block_row {
    int64_t call_id, address, size, alloc_ns, lifetime_ns, free_call_id;
};

/* The last two cells of a live block. */
#define BLOCK_LIVE_LIFETIME (-(INT64_C(1) << 46))
#define BLOCK_LIVE_CALL (-(INT64_C(1) << 22))

/* A cell with a copy of `text`, which may be NULL. It must go into exactly one row. */
int64_t writer_text(const char *text);
int64_t writer_real(double number);

static inline int64_t writer_id_or_null(int64_t id)
{
    return id ? id : CELL_NULL;
}

/* Rows wait in memory until writer_open. */
struct writer *writer_new(void);

/* Creates the file; see writer_file.h. `many_rows` picks larger pages. */
bool writer_open(struct writer *writer, const char *path, bool force, bool many_rows,
                 struct error *error);

/* Leaves one file, unless a reader is in the way, and frees the writer. Commits nothing. */
bool writer_close(struct writer *writer, struct error *error);

/* A row replaces an earlier one with the same key. */
void writer_add(struct writer *writer, enum row_type type, const int64_t *cells);
#define WRITER_ADD(writer, type, ...) writer_add(writer, type, (const int64_t[]){__VA_ARGS__})

/* Takes over `rows`, from malloc. Like writer_add, it waits if the thread is far behind. */
void writer_add_blocks(struct writer *writer, struct block_row *rows, size_t count);

/* Makes all rows so far visible together, soon. */
void writer_commit(struct writer *writer);

/* Waits for the commits so far. */
void writer_wait(struct writer *writer);

bool writer_has_failed(struct writer *writer, struct error *error);

int64_t writer_rows_added(const struct writer *writer);

/* The size of the database at the last commit, and a guess at it once all rows are stored. */
int64_t writer_size(struct writer *writer);
int64_t writer_expected_size(struct writer *writer);
