/* Address ranges that may nest or overlap: added once, sorted, then searched. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct range {
    uint64_t start, end;
    uint64_t reach; /* the highest end of this range and all before it */
    size_t value;
};

/* `ranges` is an stb_ds array, which the caller frees. An empty range is left out. */
void ranges_add(struct range **ranges, uint64_t start, uint64_t end, size_t value);
void ranges_sort(struct range *ranges);

/*
 * The range that holds `address` and starts nearest to it, or NULL. Passing that result back as
 * `previous` gives the next such range.
 */
const struct range *ranges_find(const struct range *ranges, uint64_t address,
                                const struct range *previous);
