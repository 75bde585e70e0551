/*
 * The rows of `blocks`. The newest wait here for a while, so that most blocks are written once,
 * together with their free.
 */
#pragma once

#include "db/schema.h"
#include "db/write/writer.h"
#include "tracer/recorder/ledger/hash_table.h"

enum { ROWS_PER_CHUNK = 4096, ROWS_CHUNKS = 32 };

/* What many allocations, or many frees, have in common. */
struct caller {
    uint32_t process, thread, stack;
    uint32_t site; /* 0 for a free */
    enum kind kind;
    const char *api; /* compared by its address */
    double weight;
};

struct call_row {
    uint64_t key;
    int64_t id;
    uint64_t base; /* that addresses are stored relative to, which keeps them short */
};

/* The last call of a site, or the last free, which spares most lookups. */
struct recent_call {
    uint64_t who; /* 0 if there is none */
    struct call_row row;
};

/* Starts zeroed, but for `writer`. */
struct rows {
    struct writer *writer;
    struct hash_table calls;
    int64_t call_count;
    int64_t handed_over, waiting; /* rows, whose ids follow each other from 1 */
    struct block_row *chunks[ROWS_CHUNKS];
    size_t first_chunk;
    struct late_free **stretches; /* stb_ds arrays: the frees of rows that the writer has */
    size_t next_stretch;
    int64_t late_frees;
};

/* Valid until the next call. A new one takes `address` for its base, unless its kind is mmap. */
const struct call_row *rows_call(struct rows *rows, const struct caller *caller, uint64_t address);

/* Adds a live block, and returns its id. */
int64_t rows_open(struct rows *rows, const struct call_row *call, uint64_t address, uint64_t size,
                  int64_t time);
void rows_close(struct rows *rows, int64_t id, const struct call_row *call, int64_t time);

/* Only for kind mmap. */
void rows_set_range(struct rows *rows, int64_t id, uint64_t address, uint64_t size);

/*
 * Hands every waiting row to the writer. Unless `all`, frees of old blocks may go on waiting, if
 * they are so scattered that storing them now would rewrite much of a large file. `late_frees`
 * counts those.
 */
void rows_flush(struct rows *rows, bool all);
void rows_destroy(struct rows *rows);
