/* A profile's links in preorder, so that stacks can be followed from the outermost frame in. */
#pragma once

#include "db/read/profile.h"

/* A place's callees follow it, each followed by its own. Place 0 is above them all. */
struct place {
    uint32_t frame;
    uint32_t end; /* the first place that is not beneath it */
};

/* The places of the links that sites use, which the caller frees. Sets `place[link]` for each. */
struct place *places_lay_out(const struct profile *profile, uint32_t *place);
