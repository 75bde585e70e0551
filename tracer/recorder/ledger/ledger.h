/* Pairs the frees of one process and kind with their allocations. Takes plain events. */
#pragma once

#include "tracer/recorder/ledger/mappings.h"

struct ledger {
    struct live_blocks blocks;
    int64_t reused; /* live blocks whose address was handed out again, with no free seen */
    /* For kind custom: blocks that seem to have had another pool carved out of them. */
    int64_t nested_pools;
    struct resize *resizes; /* an stb_ds array: the reallocations that are under way */
    /* That of kind custom, whose blocks end with the memory that holds them; or NULL. */
    struct ledger *held;
    /* For kind mmap. */
    struct mappings mappings;
    uint64_t program_break;
};

/* `ledger` must stay where it is. */
void ledger_init(struct ledger *ledger, struct ledger_shared *shared, uint32_t process,
                 enum kind kind);

static inline enum kind ledger_kind(const struct ledger *ledger)
{
    return ledger->blocks.tally.kind;
}

static inline int64_t ledger_live_bytes(const struct ledger *ledger)
{
    return ledger->blocks.tally.total.live.bytes;
}

void ledger_alloc(struct ledger *ledger, const struct ledger_call *call, uint64_t address,
                  uint64_t size);

/* `size` counts only for kind mmap. */
void ledger_free(struct ledger *ledger, const struct ledger_call *call, uint64_t address,
                 uint64_t size);

/* A reallocation has begun, and another thread may be given its address before it ends. */
void ledger_resize_begin(struct ledger *ledger, const struct ledger_call *call, uint64_t address,
                         uint64_t size);

/* `address` is that of the new block, or 0 for none. */
void ledger_resize_end(struct ledger *ledger, const struct ledger_call *call, bool freed,
                       uint64_t address, uint64_t size);

/* Puts a live block in a pool; see pools.h. Unless `overrides`, it stays in any that it has. */
void ledger_join_pool(struct ledger *ledger, uint64_t address, uint64_t pool, bool overrides);

/* Empties a pool, and returns how many blocks that freed. With no `call`, they all live on. */
int64_t ledger_empty_pool(struct ledger *ledger, const struct ledger_call *call, uint64_t pool);

/* Forgets the reallocation, if any, that a thread was in when it ended. */
void ledger_end_thread(struct ledger *ledger, const struct ledger_thread *thread);

/* For kind mmap: anonymous memory from before the recording, whose frees count as unmatched. */
void ledger_inherit(struct ledger *ledger, uint64_t start, uint64_t end);

/* For kind mmap. `old` is 0 if the call does not tell; with no `call`, nothing is counted. */
void ledger_set_break(struct ledger *ledger, const struct ledger_call *call, uint64_t new,
                      uint64_t old);

/* Begins to fetch from memory what an event about this address will need. */
void ledger_prefetch(struct ledger *ledger, uint64_t address);

/* Writes the totals, and rows for the blocks that have reached --min-lifetime by `now`. */
void ledger_flush(struct ledger *ledger, int64_t now);

/* Writes all that is left, and frees the ledger's memory. */
void ledger_finish(struct ledger *ledger);
