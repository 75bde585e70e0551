/* What the block rows of some sites say: sizes, lifetimes, who frees them, and the largest. */
#pragma once

#include "db/read/blocks.h"

enum { INSPECT_SIZES = 64, INSPECT_LIFETIMES = 10, INSPECT_MOST_BLOCKS = 1000 };

/* Weighted, so estimates if the trace was sampled. */
struct tally {
    double count, bytes;
};

struct freer {
    uint32_t link; /* the first frame of the free's stack that is no wrapper; 0 if unknown */
    struct tally tally;
};

struct inspection {
    int64_t rows;
    struct tally all, live;
    struct tally sizes[INSPECT_SIZES];         /* [i] up to 2^i bytes, and over half of that */
    struct tally lifetimes[INSPECT_LIFETIMES]; /* of freed blocks; see inspect_lifetime_limit */
    struct freer *freers;                      /* an stb_ds array, by line, the most bytes first */
    struct block *blocks; /* an stb_ds array of the first few: live ones first, then by size */
};

/* Lifetimes in a bucket are under this, and at least the limit of the one before. The last has
 * none. */
int64_t inspect_lifetime_limit(int bucket);

/* `sites` says for each site of the profile whether to include it. Returns NULL on failure. */
struct inspection *inspect_blocks(const struct profile *profile, struct trace *trace,
                                  const bool *sites, struct error *error);
void inspect_free(struct inspection *inspection);
