/* One call of an allocator, as a ledger is told of it. */
#pragma once

#include "db/schema.h"

struct ledger_free {
    uint64_t address;
    bool by_wrapper;
};

struct ledger_thread {
    uint32_t id;
    uint64_t last_block[KIND_COUNT]; /* if that is the next that it frees, the block is temporary */
    struct ledger_free last_free[KIND_COUNT];
    bool has_repeated_free;
};

struct ledger_call {
    struct ledger_thread *thread;
    int64_t time;
    /* NULL, or where the ledger may cache this stack's site: a word that starts as 0. */
    uint32_t *cached_site;
    uint32_t stack;       /* 0 if unknown */
    uint16_t api;         /* an index in the ledgers' `apis` */
    uint8_t scale;        /* of the interval that a new sample was drawn with */
    bool nested;          /* made inside another call, so a free of no known block is ignored */
    bool not_temporary;   /* the thread has allocated since its last block that was recorded */
    bool by_wrapper;      /* the function may pass its work on to another allocator; see layers.h */
    uint16_t most_header; /* how far from a freed address its block can safely be looked for */
};
