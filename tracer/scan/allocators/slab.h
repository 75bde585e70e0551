/* A row of blocks of one size, as most allocators keep their small ones. */
#pragma once

#include "tracer/scan/allocators/census.h"

enum { SLAB_MOST_BLOCKS = 1 << 16 };

struct slab {
    uint64_t start, block_size;
    uint32_t count;
    uint64_t free[SLAB_MOST_BLOCKS / 64]; /* a bit for each block */
};

/* All blocks begin in use. `block_size` is not 0, and `count` is at most SLAB_MOST_BLOCKS. */
void slab_begin(struct slab *slab, uint64_t start, uint64_t block_size, uint32_t count);

/* Returns false if `address` is not that of a block in use, so that a list's loop ends a walk. */
bool slab_free(struct slab *slab, uint64_t address);

/* Adds the blocks in use, and returns their number. */
uint32_t slab_add_blocks(const struct slab *slab, struct census *census);
