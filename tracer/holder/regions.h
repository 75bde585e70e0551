/* Room for code of ours, within a jump's reach of the target's. */
#pragma once

#include "tracer/holder/remote.h"

enum { REGION_ALIGNMENT = 64 };

struct near_region {
    uint64_t start, used;
};

/* Returns the address of `size` bytes near `address`, or 0. They are written through the memory. */
uint64_t regions_take(struct space *space, struct remote *remote, uint64_t address, size_t size,
                      struct error *error);

/* Whether a change is a region or core that is mapped. A child may lack one that its parent got. */
bool regions_is_there(const struct space *space, const struct change *change);
