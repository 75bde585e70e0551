/* Pairs the frees of one process and kind with their allocations. Takes plain events. */
#pragma once

#include "tracer/recorder/ledger/block_log.h"
#include "tracer/recorder/ledger/tally.h"

/* What the ledgers of one trace share. */
struct books {
    struct rows rows;
    int64_t min_lifetime, sample_bytes; /* 0 for none */
    uint32_t total_count, site_count;
};

struct ledger_thread {
    uint32_t id;
    uint64_t last_block[KIND_COUNT];
};

/* One call of an allocator. */
struct ledger_call {
    struct ledger_thread *thread;
    int64_t time;
    uint32_t *site_memo; /* NULL, or a word that starts as 0 and goes with this stack and ledger */
    uint32_t stack;      /* 0 if unknown */
    uint16_t api;        /* an index in the ledger's `apis` */
    bool nested;         /* in another call: a free of nothing known is then no event */
    bool not_temporary;  /* the thread has allocated since its last block that was recorded */
};

struct ledger {
    struct books *books;
    const char *const *apis;
    struct tally tally;
    int64_t reused; /* live blocks whose address was handed out again, with no free seen */
    /* If set, told of each block that stops being live. */
    void (*on_gone)(void *context, uint64_t address);
    void *context;

    /* Private. */
    struct hash_table live;
    struct recent_call recent_free;
    struct resize *resizes;
    void *mappings;
    uint64_t program_break;
    int64_t oldest_rowless, next_sweep;
};

void ledger_init(struct ledger *ledger, struct books *books, uint32_t process, enum kind kind,
                 const char *const *apis);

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

/* Forgets the reallocation, if any, that a thread was in when it ended. */
void ledger_end_thread(struct ledger *ledger, const struct ledger_thread *thread);

/* For kind mmap: anonymous memory from before the recording, whose frees count as unmatched. */
void ledger_inherit(struct ledger *ledger, uint64_t start, uint64_t end);

/* For kind mmap. `old` is 0 if the call does not tell; with no `call`, nothing is counted. */
void ledger_set_break(struct ledger *ledger, const struct ledger_call *call, uint64_t new,
                      uint64_t old);

/* An event about this address is near. */
void ledger_expect(struct ledger *ledger, uint64_t address);

/* Writes the totals, and rows for the blocks that have reached --min-lifetime by `now`. */
void ledger_flush(struct ledger *ledger, int64_t now);

/* Writes all that is left, and frees the ledger's memory. */
void ledger_finish(struct ledger *ledger);
