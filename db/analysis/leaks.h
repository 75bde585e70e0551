/* The blocks that were never freed, by site, each with a verdict from its history. */
#pragma once

#include "db/analysis/verdict.h"
#include "db/read/profile.h"

#define LEAK_NO_RULE UINT32_MAX

/* Which live blocks count. A verdict rests on all blocks of the site, whatever this says. */
struct leak_query {
    int64_t older_than_ns; /* at the end of their process, or of the trace so far */
    int64_t since_ns, until_ns;
    int64_t frames;        /* that stacks must share to be one site, as for `struct tails` */
    const uint32_t *rules; /* for each frame, the first suppression rule that matches, if any */
};

struct leak {
    const struct site *site; /* its stack with the most live bytes */
    int64_t stacks, bytes, blocks;
    int64_t first_ns, last_ns; /* when the oldest and the youngest of those were allocated */
    int64_t growth;            /* bytes a second */
    enum verdict verdict;
    uint32_t rule; /* that suppresses it, or LEAK_NO_RULE */
};

/*
 * Sets `*leaks` to an stb_ds array, by verdict and then by bytes, that the caller frees. The
 * profile's filter must not limit time. Adds to the profile's caveats.
 */
bool leaks_find(struct profile *profile, struct trace *trace, const struct leak_query *query,
                struct leak **leaks, struct error *error);
