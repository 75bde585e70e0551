/*
 * The table from a page to its descriptor that jemalloc and gperftools both have. Its
 * root is a global array of pointers to leaves, and is found by its leaves: a descriptor says
 * where its pages are, and so at which place of which leaf it must be.
 */
#pragma once

#include "tracer/scan/allocators/census.h"

/* In a table of two levels. */
enum { PAGE_MAP_LEAF_BITS = 18, PAGE_MAP_LEAF_ENTRIES = 1 << PAGE_MAP_LEAF_BITS };

struct page_map_leaf {
    uint64_t root;           /* the address of the global array that leads to it */
    uint64_t middle;         /* that of the node between the two; 0 in a table of two levels */
    uint64_t address, bytes; /* of its entries */
    uint64_t first_page;     /* the number of the page that its first entry is for */
};

/* Reads the first and last page of the descriptor that `entry` refers to; false if it is none. */
typedef bool page_map_reader(const struct image *image, uint64_t entry, uint64_t pages[2]);

/* Returns the leaves of every such table, each in page order, as an stb_ds array to free. */
struct page_map_leaf *page_map_find(const struct census *census, page_map_reader *read_pages);

/*
 * Likewise for the tables of three levels that jemalloc has if it was built for addresses of 57
 * bits, as Debian 13's is. Each entry has two words, of which `read_pages` gets the first.
 */
struct page_map_leaf *page_map_find_deep(const struct census *census, page_map_reader *read_pages);
