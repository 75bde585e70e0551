/*
 * What the threads that were stopped inside an allocator are working on. Its structures are then
 * half changed, which is no damage; and blocks that look used may be on their way to a free list.
 */
#pragma once

#include "tracer/scan/allocators/census.h"

/* The arrays are stb_ds arrays. */
struct activity {
    const struct thread_area **threads; /* those that may be inside the allocator */
    uint64_t *words;                    /* their registers and innermost frames, sorted */
};

/*
 * `global` is the address of any global of the allocator, or 0 if none is known. `depth` is the
 * most stack that its functions use.
 */
struct activity activity_find(const struct census *census, uint64_t global, uint64_t depth);
void activity_destroy(struct activity *activity);

bool activity_includes(const struct activity *activity, const struct thread_area *thread);

/* Whether one of the words points into the range. */
bool activity_touches(const struct activity *activity, uint64_t start, uint64_t end);
