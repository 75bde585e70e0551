/* The functions that are hooked by name. */
#pragma once

#include "common/kind.h"
#include "tracer/protocol/hook.h"
#include "tracer/recorder/hooks/families.h"

struct allocator_match {
    struct hook hook;
    unsigned rank;   /* of the names for one address, that of the least rank is used */
    const char *api; /* what blocks call it, or NULL for the symbol itself */
};

/* `families` are those of the file that has the symbol. */
bool allocators_match(const char *symbol, const struct families *families,
                      struct allocator_match *match);
