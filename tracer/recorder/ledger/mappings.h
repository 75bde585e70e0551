/* Blocks of kind mmap, which are ranges that can be freed in part. */
#pragma once

#include "tracer/recorder/ledger/live_blocks.h"

/* Starts zeroed, but for `blocks`. */
struct mappings {
    struct live_blocks *blocks;
    void *pieces; /* a tsearch tree */
};

/* Nothing may be live in the range. With no `call`, it is from before the recording. */
void mappings_add(struct mappings *mappings, const struct ledger_call *call, uint64_t start,
                  uint64_t end);

/* Frees what was in the range at the call's time. Returns whether there was anything. */
bool mappings_remove(struct mappings *mappings, const struct ledger_call *call, uint64_t start,
                     uint64_t end);

bool mappings_hold(struct mappings *mappings, uint64_t address);
void mappings_destroy(struct mappings *mappings);
