#include "tracer/scan/allocators/index.h"

#include <stdlib.h>

#include "common/memory.h"

static const uint64_t REGION_SIZE = (uint64_t)1 << INDEX_REGION_BITS;

static uint64_t end_of(const struct block *block)
{
    return block->address + (block->size ? block->size : 1);
}

static void add_block(struct block_index *index, uint32_t number)
{
    const struct block *block = &index->blocks[number];
    for (uint64_t at = cpu_page_down(block->address), end = end_of(block); at < end;) {
        struct index_region *region = &index->regions[(at - index->start) >> INDEX_REGION_BITS];
        if (at % REGION_SIZE == 0 && at >= block->address && end - at >= REGION_SIZE) {
            region->whole = (struct index_page){.first = number, .count = 1};
            at += REGION_SIZE;
            continue;
        }
        if (!region->pages)
            region->pages = xcalloc(INDEX_REGION_PAGES, sizeof *region->pages);
        struct index_page *page = &region->pages[at / CPU_PAGE % INDEX_REGION_PAGES];
        if (!page->count++)
            page->first = number;
        at += CPU_PAGE;
    }
}

struct block_index *index_new(const struct block *blocks, size_t count)
{
    struct block_index *index = xcalloc(1, sizeof *index);
    index->blocks = blocks;
    if (!count)
        return index;
    index->start = blocks[0].address & ~(REGION_SIZE - 1);
    index->size = end_of(&blocks[count - 1]) - index->start;
    index->regions = xcalloc(index->size / REGION_SIZE + 1, sizeof *index->regions);
    for (uint32_t number = 0; number < count; number++)
        add_block(index, number);
    return index;
}

void index_free(struct block_index *index)
{
    if (!index)
        return;
    for (uint64_t i = 0; index->regions && i <= index->size / REGION_SIZE; i++)
        if (index->regions[i].pages)
            free(index->regions[i].pages);
    free(index->regions);
    free(index);
}
