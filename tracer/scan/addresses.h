/* Sorted sets of addresses, and of the gaps between ranges. All are stb_ds arrays. */
#pragma once

#include "symbolizer/ranges.h"

/* Also removes repeats. */
void addresses_sort(uint64_t **addresses);

/* The lowest of the sorted addresses from `start` and below `end`; or `end`. */
uint64_t addresses_first_from(const uint64_t *addresses, uint64_t start, uint64_t end);

/* Sorts `taken`. Returns what it leaves of the address space, sorted, for the caller to free. */
struct range *addresses_between(struct range *taken);

/* The first of the gaps that ends above `address`, or NULL. */
const struct range *addresses_gap_from(const struct range *gaps, uint64_t address);
