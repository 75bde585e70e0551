/* The allocations and frees of a profile's blocks, in the order in which they happened. */
#pragma once

#include "db/read/blocks.h"

struct sequence_event {
    int64_t time_ns;
    uint64_t block : 63, is_free : 1; /* an index in `blocks` */
};

/* Both are stb_ds arrays. They take about 100 bytes a block. */
struct sequence {
    struct block *blocks;
    struct sequence_event *events;
};

/* `sequence` starts zeroed, and is to be freed whether or not this fails. */
bool sequence_load(const struct profile *profile, struct trace *trace, struct sequence *sequence,
                   struct error *error);

/* Makes the events from the blocks. */
void sequence_order(struct sequence *sequence);

void sequence_free(struct sequence *sequence);
#define AUTO_SEQUENCE __attribute__((cleanup(sequence_free)))
