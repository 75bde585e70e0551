/*
 * Tells a full cache from a leak after an attach. Both gain recorded blocks at a steady pace, but
 * for each block that the cache gains it frees one from before the attach:
 *
 *     cache    + + + + + + + +    recorded allocations that stay live
 *              - - - - - - - -    unmatched frees, whose sizes and sites are unknown
 *     leak     +   +   +   +      and only this makes RSS grow
 *
 * So the unmatched frees are shared out among the growing sites, each free to one block, and those
 * sites first that have the most signs of being what the frees make room for.
 */
#pragma once

#include "db/analysis/verdict.h"
#include "db/read/blocks.h"

/* A site whose history says that it still grows. */
struct grower {
    const struct site *site;
    const struct history *history;
    double bytes, blocks; /* live */
    double new_blocks;    /* those of them that were not carried over from an earlier file */
    double reused_blocks; /* those of the new ones that lie where an older block was freed */
    bool turns_over;      /* as history_turns_over says */
    bool replaces;        /* the result */
    bool is_in_doubt;     /* if not, the frees that would tell may be in an earlier file */
};

/*
 * Reads the unmatched frees. `spans` has an empty history over the time of each process. Returns
 * NULL on failure.
 */
struct replacing *replacing_load(const struct profile *profile, struct trace *trace,
                                 const struct history *spans, struct error *error);
void replacing_free(struct replacing *replacing);

/* Whether there are any, and so whether the addresses of blocks are worth reading. */
bool replacing_has_frees(const struct replacing *replacing);

/* Whether an unmatched free was at this address. One answer in twenty is a wrong yes, at most. */
bool replacing_was_freed(const struct replacing *replacing, int64_t process_id, uint64_t address);

/* Sets `replaces` throughout an stb_ds array. */
void replacing_judge(struct replacing *replacing, struct grower *growers);
