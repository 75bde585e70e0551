/* The functions that are hooked by name. */
#pragma once

#include "tracer/hook.h"

struct allocator_match {
    struct hook hook;
    unsigned rank;   /* of the names for one address, that of the least rank is used */
    const char *api; /* what blocks call it, or NULL for the symbol itself */
};

/* `jemalloc_prefix` is that of the file's mallocx, or NULL if it has none. */
bool allocators_match(const char *symbol, const char *jemalloc_prefix,
                      struct allocator_match *match);
