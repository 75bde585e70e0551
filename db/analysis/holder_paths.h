/* The few holders that explain most of a scan's heap, and the way to a holder from its root. */
#pragma once

#include <stddef.h>

#include "db/read/origins.h"

/* A line of holders, each the parent of the next, that have nearly the same blocks. */
struct holder_chain {
    uint32_t first, last; /* ids */
    size_t depth;         /* how many chains are above it */
};

/*
 * At most `most` chains, as an stb_ds array in the order of an outline: the largest root first, and
 * each chain followed by those below it.
 */
struct holder_chain *holder_paths_outline(const struct scan_result *result, size_t most);

/* The ids from `from`, or from the root if that is 0, down to `to`, as an stb_ds array. */
uint32_t *holder_paths_between(const struct scan_result *result, uint32_t from, uint32_t to);

/*
 * For each id of `later`, how many more bytes it holds itself than the holders with the same path
 * did in `earlier`. The caller frees them.
 */
int64_t *holder_paths_growth(const struct scan_result *earlier, const struct scan_result *later);

struct origin_site {
    const struct site *site; /* NULL if it is not known */
    bool inferred;
};

/* A site of the line that made more than half of a holder's bytes, if there is one. */
struct origin_site holder_paths_origin(const struct scan_result *result, uint32_t holder,
                                       struct origins *origins);
