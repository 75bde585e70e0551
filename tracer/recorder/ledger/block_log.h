/*
 * The history of all blocks: the rows of `block_rows`, and of the `calls` that they refer to.
 *
 *   block_log_open --> waiting rows (the newest 131,072) --> the writer
 *                          ^                                    ^
 *   block_log_close -------+--- or, too late for that ---> late frees, by range of ids
 *
 * Most blocks are freed while their row waits, and are written once. A late free has to change a
 * stored row, so late frees are gathered until those of one range can share its pages.
 * When most rows leave a full buffer still live, eight times as many wait, for up to two seconds.
 */
#pragma once

#include "db/schema.h"
#include "db/write/writer.h"
#include "tracer/recorder/ledger/hash_table.h"

enum { LOG_CHUNK_ROWS = 4096, LOG_USUAL_CHUNKS = 32, LOG_CHUNKS = 256 };

/* What many allocations, or many frees, have in common. */
struct caller {
    uint32_t process, thread, stack;
    uint32_t site; /* 0 for a free */
    enum kind kind;
    const char *api; /* compared by its address; must outlive the writer */
    double weight;
};

/* A caller's row in `calls`. */
struct logged_call {
    int64_t id;
    uint64_t base; /* addresses are stored relative to this, which keeps them short */
};

/* The last call of a site, or the last free of a thread, which spares most lookups. */
struct recent_call {
    uint64_t thread_and_api; /* 0 if there is none */
    struct logged_call call;
};

/* Starts zeroed, but for `writer`. */
struct block_log {
    struct writer *writer;
    struct hash_table calls;
    int64_t call_count;
    int64_t handed_over, waiting;         /* numbers of rows, whose ids follow each other from 1 */
    struct block_row *chunks[LOG_CHUNKS]; /* a circular buffer of the waiting rows */
    size_t first_chunk;
    struct late_free **ranges; /* an stb_ds array of stb_ds arrays */
    size_t next_range;         /* to be handed over, so that each gets its turn */
    int64_t late_frees;
    bool waits_longer;
    int64_t busy_at; /* when that was last called for */
};

/* A new one takes `address` for its base, unless its kind is mmap. */
struct logged_call block_log_call(struct block_log *log, const struct caller *caller,
                                  uint64_t address);

/* The same for a caller that is known to be new, which block_log_call will not find later. */
struct logged_call block_log_new_call(struct block_log *log, const struct caller *caller,
                                      uint64_t address);

/* Adds a live block, and returns its id. */
int64_t block_log_open(struct block_log *log, const struct logged_call *call, uint64_t address,
                       uint64_t size, int64_t time);
void block_log_close(struct block_log *log, int64_t id, int64_t call_id, int64_t time);

/* Only for kind mmap. */
void block_log_set_range(struct block_log *log, int64_t id, uint64_t address, uint64_t size);

/* Hands every waiting row, and every late free, to the writer. */
void block_log_flush(struct block_log *log);

/*
 * Likewise, for a commit at the time `now`. But rows may go on waiting while `waits_longer`, and so
 * may late frees that are so scattered that storing them would rewrite much of a large file.
 */
void block_log_flush_ripe(struct block_log *log, int64_t now);

/* Each call gets a new row when it is next used. Those that hold a recent_call must drop it too. */
void block_log_forget_calls(struct block_log *log);

void block_log_destroy(struct block_log *log);
