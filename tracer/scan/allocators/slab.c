#include "tracer/scan/allocators/slab.h"

#include <string.h>

void slab_begin(struct slab *slab, uint64_t start, uint64_t block_size, uint32_t count)
{
    slab->start = start;
    slab->block_size = block_size;
    slab->count = count;
    memset(slab->free, 0, (count + 63) / 64 * sizeof *slab->free);
}

bool slab_free(struct slab *slab, uint64_t address)
{
    uint64_t offset = address - slab->start, number = offset / slab->block_size;
    if (number >= slab->count || offset % slab->block_size || image_bit(slab->free, number))
        return false;
    image_set_bit(slab->free, number);
    return true;
}

uint32_t slab_add_blocks(const struct slab *slab, struct census *census)
{
    uint32_t used = 0;
    for (uint32_t number = 0; number < slab->count; number++)
        if (!image_bit(slab->free, number)) {
            census_add_block(census, slab->start + number * slab->block_size, slab->block_size);
            used++;
        }
    return used;
}
