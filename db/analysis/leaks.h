/* The blocks that were never freed, by site, each with a verdict from its history. */
#pragma once

#include "db/analysis/scan_evidence.h"
#include "db/analysis/suppress.h"
#include "db/analysis/verdict.h"
#include "db/read/profile.h"

/* Which live blocks count. A verdict rests on all blocks of the site, whatever this says. */
struct leak_query {
    int64_t older_than_ns; /* at the end of their process, or of the trace so far */
    int64_t since_ns, until_ns;
    int64_t frames;        /* that stacks must share to be one site, as for `struct tails` */
    const uint32_t *rules; /* from suppress_sites */
};

struct leak {
    const struct site *site; /* its stack with the most live bytes */
    int64_t stacks, bytes, blocks;
    int64_t first_ns, last_ns; /* when the oldest and the youngest of those were allocated */
    int64_t growth;            /* bytes a second */
    enum verdict verdict;
    struct scan_evidence evidence; /* it points into the profile's scans */
    uint32_t rule;                 /* that suppresses it, or SUPPRESS_NONE */
};

/*
 * Sets `*leaks` to an stb_ds array, by verdict and then by bytes, that the caller frees. The
 * profile's filter must not limit time. Loads the profile's scans, and adds to its caveats.
 */
bool leaks_find(struct profile *profile, struct trace *trace, const struct leak_query *query,
                struct leak **leaks, struct error *error);

struct leak_sum {
    int64_t sites, bytes, blocks, growth;
};

/* A damaged trace can make this wrap, no worse. */
void leaks_add(struct leak_sum *sum, const struct leak *leak);

/* Of those in an stb_ds array that are not suppressed. */
struct leak_sum leaks_total(const struct leak *leaks);
