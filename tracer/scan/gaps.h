/* What is left of the address space when some ranges are taken out of it. */
#pragma once

#include "common/containers.h"
#include "symbolizer/ranges.h"
#include "tracer/arch/arch.h"

/* Sorts `taken`. Returns a sorted stb_ds array without overlaps, for the caller to free. */
static inline struct range *gaps_between(struct range *taken)
{
    struct range *gaps = NULL;
    uint64_t reach = 0;
    ranges_sort(taken);
    FOR_EACH (range, taken) {
        ranges_add(&gaps, reach,
                   range->start < CPU_ADDRESS_LIMIT ? range->start : CPU_ADDRESS_LIMIT, 0);
        reach = range->reach;
    }
    ranges_add(&gaps, reach, CPU_ADDRESS_LIMIT, 0);
    ranges_sort(gaps);
    return gaps;
}

/* The index of the first gap that ends above `address`, or else their number. */
static inline size_t gaps_first_from(const struct range *gaps, uint64_t address)
{
    size_t low = 0, high = arrlenu(gaps);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (gaps[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
