/* The blocks that nothing reaches, by where they were allocated, with what hangs from each. */
#pragma once

#include "db/analysis/suppress.h"
#include "db/read/origins.h"

struct loss_query {
    int64_t frames; /* that stacks must share to be one site, as for `struct tails` */
    /* Both may be NULL. */
    const struct suppressions *suppressions;
    const uint32_t *rules; /* from suppress_sites */
};

/* Groups of one scan that have the same site and type. */
struct loss {
    const struct scan *scan;
    const struct site *site;  /* of the largest; NULL if they have no stack */
    struct scan_group blocks; /* the largest, with the amounts of them all */
    uint32_t rule;            /* that suppresses it, or SUPPRESS_NONE */
    uint64_t guessed_bytes;   /* of all that it has, those that only an inferred stack suppresses */
    struct loss *held;        /* an stb_ds array, the largest first: what hangs from it */
};

/*
 * Returns an stb_ds array, the largest first. A suppression covers all that hangs from the blocks
 * that it matches; if it matches blocks that hang from others, those become a loss of their own.
 * Under a filter by function, blocks that have no site are left out.
 */
struct loss *losses_find(const struct scan *scans, size_t count, struct origins *origins,
                         const struct loss_query *query);
void losses_free(struct loss *losses);

/* Adds a caveat if a suppression rests on an inferred stack. */
void losses_add_caveats(const struct loss *losses, struct profile *profile);

struct loss_sum {
    int64_t losses;
    struct scan_amount all, indirect;
};

void losses_add(struct loss_sum *sum, const struct loss *loss);

/* Of those that are not suppressed. */
struct loss_sum losses_total(const struct loss *losses);
