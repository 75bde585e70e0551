/* The functions that are hooked by name. */
#pragma once

#include "tracer/protocol/hook.h"

struct allocator_match {
    struct hook hook;
    unsigned rank;   /* of the names for one address, that of the least rank is used */
    const char *api; /* what blocks call it, or NULL for the symbol itself */
};

/* Which allocators a file holds. Any program may have a function called tc_new. */
struct allocator_set {
    bool glibc, tcmalloc, mimalloc;
    const char *jemalloc; /* the name of its mallocx, or NULL */
};

/* Takes each of a file's symbols, which must outlive `set`. That starts zeroed. */
void allocators_notice(struct allocator_set *set, const char *symbol);

bool allocators_match(const char *symbol, const struct allocator_set *set,
                      struct allocator_match *match);
