/* The `totals` row of one process and kind, and its `sites` rows. */
#pragma once

#include "tracer/recorder/ledger/block_log.h"

/* Counts are in parts of a block, so that a sampled block's weight adds and subtracts exactly. */
enum { TALLY_ONE = 1 << 16 };

struct amount {
    int64_t count, bytes;
};

struct tally_figures {
    struct amount all, live;
    int64_t peak_bytes, peak_epoch, temporary;
};

struct tally_site {
    bool changed;
    uint32_t id;
    struct tally_figures figures;
    int64_t max_bytes, first_ns;
    uint32_t stack;
    struct recent_call recent_call;
};

struct tally {
    uint32_t id, process;
    enum kind kind;
    struct tally_figures total;
    int64_t peak_ns, unmatched_frees;
    bool changed;
    struct tally_site *sites; /* an stb_ds array, as are the two of indexes into it */
    uint32_t *changed_sites, *unused_sites;
    struct hash_table site_of_stack;
};

/* The index in `sites` for this stack. A new site takes its id from `*site_count`. */
uint32_t tally_site(struct tally *tally, uint32_t stack, int64_t time, uint32_t *site_count);

void tally_add(struct tally *tally, uint32_t site, struct amount amount, int64_t time);
void tally_subtract(struct tally *tally, uint32_t site, struct amount amount, bool temporary);

/* Whether it has live blocks, or had some at the peak. */
bool tally_site_holds_memory(const struct tally *tally, const struct tally_site *site);

/* Just after a flush, for a site that holds no memory. Returns it, and leaves its place zeroed. */
struct tally_site tally_remove_site(struct tally *tally, uint32_t site);

/* Adds the figures of a removed site to another. */
void tally_absorb(struct tally *tally, uint32_t site, const struct tally_site *removed);

/* Writes what has changed. */
void tally_flush(struct tally *tally, struct writer *writer);
void tally_destroy(struct tally *tally);
