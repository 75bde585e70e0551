/* How the sites of one trace have changed since a mark. */
#pragma once

#include "db/read/profile.h"

struct growth_mark {
    int64_t time_ns;
    struct site *sites; /* an stb_ds array, of which only ids and figures are used */
    bool from_blocks;
};

/* Marks the moment that a profile shows. The mark outlives it. */
struct growth_mark *growth_mark(const struct profile *profile);
void growth_mark_free(struct growth_mark *mark);

/*
 * Turns a profile into a difference from the mark, which was made under the same choice of blocks.
 */
void growth_subtract(struct profile *profile, const struct growth_mark *mark);
