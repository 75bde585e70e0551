/*
 * CPython's allocator for objects of up to 512 bytes. It maps arenas and divides them into pools,
 * each a header and blocks of one size:
 *
 *     | header | blocks that have been handed out, some on the free list | never used yet |
 *     0        48                                                   next_offset       pool size
 *
 * The list of arenas is a static variable before 3.12 and belongs to each interpreter since, so
 * pools are found by their headers, and each is checked against its own count.
 */
#include <inttypes.h>
#include <string.h>

#include "common/containers.h"
#include "tracer/scan/allocators/census.h"
#include "tracer/scan/allocators/python_types.h"

enum {
    SIZE_STEP = 16,
    SIZE_CLASSES = 32,
    OLD_POOL_SIZE = 4 << 10, /* until 3.9 */
    POOL_SIZE = 16 << 10,
};

struct pool_header {
    uint32_t blocks_in_use, padding;
    uint64_t first_free, next_pool, previous_pool;
    uint32_t arena_index, size_class, next_offset, last_offset;
};

struct pool {
    uint64_t address;
    const uint8_t *bytes;
    struct pool_header header;
    uint32_t size, block_size;
    uint32_t block_count; /* of those that have been handed out, or put on the free list */
};

static bool read_pool(const struct image *image, uint64_t address, struct pool *pool)
{
    const struct pool_header *header = image_at(image, address, sizeof *header);
    if (!header || header->size_class >= SIZE_CLASSES)
        return false;
    uint32_t block_size = (header->size_class + 1) * SIZE_STEP;
    uint64_t size = (uint64_t)header->last_offset + block_size;
    uint32_t used_span = header->next_offset - (uint32_t)sizeof *header;
    if ((size != POOL_SIZE && size != OLD_POOL_SIZE) || address % size ||
        used_span > size - sizeof *header || used_span % block_size || !used_span ||
        header->blocks_in_use > used_span / block_size + 1 ||
        (header->first_free && header->first_free - address >= size))
        return false;
    *pool = (struct pool){address,    image_at(image, address, size), *header, (uint32_t)size,
                          block_size, used_span / block_size};
    return pool->bytes;
}

/* Marks the blocks on the free list and returns their number, or -1 if the list is not sound. */
static int mark_free_blocks(const struct pool *pool, bool *is_free)
{
    int count = 0;
    for (uint64_t block = pool->header.first_free; block; count++) {
        uint64_t offset = block - pool->address - sizeof pool->header;
        uint64_t index = offset / pool->block_size;
        if (offset % pool->block_size || index >= pool->block_count || is_free[index])
            return -1;
        is_free[index] = true;
        memcpy(&block, pool->bytes + (block - pool->address), sizeof block);
    }
    return count;
}

static void add_pool(struct census *census, const struct pool *pool)
{
    bool is_free[POOL_SIZE / SIZE_STEP];
    memset(is_free, 0, pool->block_count);
    int free_count = mark_free_blocks(pool, is_free);
    int64_t surplus = (int64_t)pool->block_count - free_count - pool->header.blocks_in_use;
    uint64_t end = pool->address + pool->size;
    /* The count runs one ahead of the list while a thread allocates or frees a block. */
    if (free_count < 0 || surplus > 0 || surplus < -1)
        census_add_doubt(census, (struct census_doubt){pool->address, end, 0},
                         "the pool at %#" PRIx64 " does not agree with its own count",
                         pool->address);
    census_add_range(census, pool->address, end, RANGE_HEAP);
    for (uint64_t i = 0; i < pool->block_count; i++)
        if (!is_free[i])
            census_add_block(census, pool->address + sizeof pool->header + i * pool->block_size,
                             pool->block_size);
}

static void walk_mapping(struct census *census, const struct image_mapping *mapping)
{
    for (uint64_t at = mapping->start; (at = image_next_copied(mapping, at)) < mapping->end;) {
        struct pool pool;
        bool is_pool = read_pool(census->image, at, &pool);
        if (is_pool)
            add_pool(census, &pool);
        at += is_pool ? pool.size : CPU_PAGE;
    }
}

/* With PYTHONMALLOC=malloc there are no pools, but the objects still get their types. */
static bool walk(struct census *census)
{
    if (!python_types_are_there(census))
        return false;
    FOR_EACH (mapping, census->image->mappings)
        if (mapping->bytes && mapping->writable && !mapping->shared && !mapping->ours &&
            !image_is_file(mapping) && strcmp(mapping->path, "[heap]") != 0)
            walk_mapping(census, mapping);
    return true;
}

const struct walker pymalloc_walker = {
    .name = "pymalloc",
    .release_hint = "Python returns an arena to the system only when every object in it is gone",
    .walk = walk,
    .name_types = python_types_name,
};
