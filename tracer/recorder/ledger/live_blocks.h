/* The live blocks of one process and kind. Counts each as it begins and ends, and logs it. */
#pragma once

#include "tracer/recorder/ledger/address_set.h"
#include "tracer/recorder/ledger/call.h"
#include "tracer/recorder/ledger/pools.h"
#include "tracer/recorder/ledger/tally.h"

#define BLOCK_MOST_THREAD ((1u << 30) - 1)
#define BLOCK_MOST_SIZE ((UINT64_C(1) << 47) - 1)
enum { BLOCK_MOST_API = (1 << 12) - 1, RECENT_FREES = 64 };

/* What all the ledgers of a recording share. */
struct ledger_shared {
    struct block_log log;
    const char *const *apis;            /* the names of the allocators' functions */
    int64_t min_lifetime, sample_bytes; /* 0 for none */
    bool drops;                         /* the log is too far behind to take new blocks */
    int64_t dropped;                    /* how many events that has cost */
    int64_t young_blocks;             /* that have no row yet, but get one if the recording ends */
    uint32_t total_count, site_count; /* the ids handed out so far */
};

struct block {
    uint64_t address;
    uint64_t size : 47, api : 12, scale : 5; /* as in a ledger_call */
    /*
     * Its id in the log. With --min-lifetime a young block is not logged yet, and this is the
     * complement of its time, which is negative. It is 0 in an entry that has just been added.
     */
    int64_t row;
    uint32_t site;
    uint32_t thread : 30;
    uint32_t wrapped : 1; /* it was made by a wrapper */
    uint32_t in_pool : 1;
};

struct live_blocks {
    struct ledger_shared *shared;
    struct tally tally;
    struct hash_table table;      /* of blocks, by their address */
    struct address_set addresses; /* the same, kept only for kind custom */
    struct pools pools;
    int64_t wrapped_count;
    /* If set, told of each block that stops being live. */
    void (*on_gone)(void *context, uint64_t address);
    void *context;
    struct recent_call recent_frees[RECENT_FREES]; /* by thread */
    int64_t oldest_unlogged; /* no later than the time of any block that is not logged */
    int64_t next_sweep;
    int64_t begun; /* how many blocks there have been, each sample counted as one */
};

void live_blocks_init(struct live_blocks *blocks, struct ledger_shared *shared, uint32_t process,
                      enum kind kind);

/* Fills in a new entry of the table, and counts it. */
void block_begin(struct live_blocks *blocks, struct block *block, const struct ledger_call *call,
                 uint64_t size);

/* Removes a new entry of the table instead, and counts it as dropped. */
void block_drop(struct live_blocks *blocks, struct block *block);

/* Sets `row` for a block that was allocated at `time`. */
void block_place(struct live_blocks *blocks, struct block *block, int64_t time);

/* Counts the free. `whole` is false if other parts of the same mapping stay. */
void block_end(struct live_blocks *blocks, const struct block *block,
               const struct ledger_call *call, bool whole);

/* Moves the block to this pool, or with 0 to none. */
void block_set_pool(struct live_blocks *blocks, struct block *block, uint64_t pool);

/* Counts the free of an address at which no block is known. */
void block_unmatched(struct live_blocks *blocks, const struct ledger_call *call, uint64_t address);

/* Writes the totals, and logs the blocks that have reached --min-lifetime by `now`. */
void live_blocks_flush(struct live_blocks *blocks, int64_t now);

/* Logs every block and forgets the recent calls, whose rows a new file will not have. */
void live_blocks_end_file(struct live_blocks *blocks);

/* Writes all that is left, and frees the memory. */
void live_blocks_finish(struct live_blocks *blocks);
