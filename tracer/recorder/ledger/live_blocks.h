/* A live block. Private to this folder. */
#pragma once

#include "tracer/recorder/ledger/ledger.h"

#define BLOCK_MOST_SIZE ((UINT64_C(1) << 47) - 1)

struct block {
    uint64_t address;
    uint64_t size : 48, api : 16;
    int64_t row; /* its id; or, while --min-lifetime keeps it rowless, ~ its time */
    uint32_t site, thread;
};

/* Fills in a new entry of the live table, and counts it. */
void block_begin(struct ledger *ledger, struct block *block, const struct ledger_call *call,
                 uint64_t size);

/* Sets `row` for a block that was allocated at `time`. */
void block_place(struct ledger *ledger, struct block *block, int64_t time);

/* Counts the free. `whole` is false if other parts of the same mapping stay. */
void block_end(struct ledger *ledger, const struct block *block, const struct ledger_call *call,
               bool whole);

void block_unmatched(struct ledger *ledger, const struct ledger_call *call, uint64_t address);

/* Gives a row to each rowless block from `time` or before. */
void block_sweep(struct ledger *ledger, int64_t time);
