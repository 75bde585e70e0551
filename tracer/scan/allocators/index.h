/* Finds the block that holds an address, in about two cache misses and 8 bytes for each page. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "tracer/arch/arch.h"

#define BLOCK_LARGEST ((UINT64_C(1) << 40) - 1)

struct block {
    uint64_t address;
    uint64_t size : 40;
    uint64_t type : 20;  /* from census_type, or 0 */
    uint64_t walker : 4; /* indexes the census's `allocators` */
};

enum { INDEX_REGION_BITS = 26, INDEX_REGION_PAGES = (1 << INDEX_REGION_BITS) / CPU_PAGE };

#define NO_BLOCK UINT32_MAX

/* The blocks that overlap a page. */
struct index_page {
    uint32_t first, count;
};

struct index_region {
    struct index_page *pages; /* NULL if no block, or only one that covers it, is in the region */
    struct index_page whole;
};

struct block_index {
    const struct block *blocks;
    uint64_t start, size; /* of the addresses that `regions` cover */
    struct index_region *regions;
};

/* `blocks` are in address order, below CPU_ADDRESS_LIMIT and without overlap, and must stay. */
struct block_index *index_new(const struct block *blocks, size_t count);
void index_free(struct block_index *index);

static inline bool index_may_hold(const struct block_index *index, uint64_t address)
{
    return address - index->start < index->size;
}

/* A lookup has three steps, so that a caller with many addresses can prefetch between them. */
static inline const struct index_page *index_page_of(const struct block_index *index,
                                                     uint64_t address)
{
    const struct index_region *region =
        &index->regions[(address - index->start) >> INDEX_REGION_BITS];
    return region->pages ? &region->pages[address / CPU_PAGE % INDEX_REGION_PAGES] : &region->whole;
}

/* The blocks of a page tend to be of one size. */
static inline uint32_t index_guess(const struct index_page *page, uint64_t address)
{
    return page->first + (uint32_t)(address % CPU_PAGE * page->count / CPU_PAGE);
}

/* A pointer into a block counts, and so does one to a block of no size. */
static inline uint32_t index_search(const struct block_index *index, const struct index_page *page,
                                    uint64_t address)
{
    if (!page->count)
        return NO_BLOCK;
    const struct block *blocks = index->blocks;
    uint32_t at = index_guess(page, address), last = page->first + page->count - 1;
    while (at < last && blocks[at + 1].address <= address)
        at++;
    while (at > page->first && blocks[at].address > address)
        at--;
    uint64_t offset = address - blocks[at].address;
    return offset < blocks[at].size || !offset ? at : NO_BLOCK;
}

static inline uint32_t index_find(const struct block_index *index, uint64_t address)
{
    return index_may_hold(index, address)
               ? index_search(index, index_page_of(index, address), address)
               : NO_BLOCK;
}
