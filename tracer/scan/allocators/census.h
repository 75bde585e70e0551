/*
 * What the walkers find in an image: the blocks in use, and the memory that allocators own.
 *
 *   each walker's walk()  ->  census_index()  ->  each walker's name_types()  ->  the graph
 *   adds blocks, ranges       sorts, and drops    may look blocks up, and
 *   and doubts                the cached blocks   set their types
 *
 * Writable memory that no walker claims is a root. So a walker that finds nothing, or gives up,
 * can hide a leak but never make one up.
 */
#pragma once

#include "db/scan.h"
#include "symbolizer/ranges.h"
#include "tracer/scan/allocators/index.h"
#include "tracer/scan/threads.h"

enum range_kind {
    RANGE_HEAP,     /* blocks and the free space between them */
    RANGE_METADATA, /* the allocator's own tables, which point at blocks without keeping them */
};

struct census_range {
    uint64_t start, end;
    enum range_kind kind;
    uint8_t walker;
};

/*
 * Blocks between `start` and `end` may be free although they look used, so none is called lost.
 * Memory that could not be parsed needs more than this: the walker must leave it unclaimed.
 */
struct census_doubt {
    uint64_t start, end;
    uint64_t size; /* only blocks of this size; or all if 0 */
};

#define DOUBT_EVERYWHERE(block_size) ((struct census_doubt){0, UINT64_MAX, (block_size)})

/* An entry of an stb_ds string map, whose index plus 1 is the type's id. */
struct census_type {
    char *key;
    /*
     * Unless 0, where in such a block the links end that put it on the list of Python's garbage
     * collector. They lead to its neighbours there, which it does not hold.
     */
    uint8_t links_end;
};

enum { CENSUS_LINKS_SIZE = 16 };

/* The arrays are stb_ds arrays. Walkers read `image`, `modules` and `threads`, and call below. */
struct census {
    const struct image *image;
    struct scan_modules *modules;
    const struct thread_area *threads; /* from threads_find */

    struct scan_allocator *allocators;
    struct block *blocks;
    struct census_range *ranges;
    struct census_doubt *doubts;
    struct range *unknown;
    char **reasons;   /* why the census is not complete */
    uint64_t *cached; /* blocks to drop */
    struct range *in_flight;
    struct census_type *types;
    uint32_t own_type;  /* of blocks that an allocator makes for itself and then forgets, or 0 */
    bool has_collector; /* some type has a `links_end` */
    uint64_t free_mark; /* if not 0, a block with this second word is in some cache */
    struct block_index *index;
    uint8_t walker; /* the index in `allocators` of the one that is being walked */
    const char *walker_name;
    uint64_t most_blocks; /* as many as the image could hold; a damaged heap may claim more */
    uint64_t affordable;  /* as many as there is memory to analyse */
    uint64_t left_out;    /* those beyond that */
};

/* A walker is one file, and one row in walkers.c. It must end soon on any bytes whatever. */
struct walker {
    const char *name;
    const char *release_hint;
    /* Returns whether the allocator is there. If not, it has added nothing. */
    bool (*walk)(struct census *census);
    /* May be NULL. Called if `walk` found the allocator; it may name any walker's blocks. */
    void (*name_types)(struct census *census);
};

/* Adds a block in use. It is fastest to add neighbours in ascending order. */
void census_add_block(struct census *census, uint64_t address, uint64_t size);

/* Says that a block, added before or after, is on a free list. It is a doubt if none is added. */
void census_add_cached(struct census *census, uint64_t address);

/* Keeps the blocks that overlap a range from being called lost: the allocator is using them. */
void census_add_in_flight(struct census *census, uint64_t start, uint64_t end);

/*
 * Claims memory, which is then no root. Metadata may lie inside a heap range; a block that
 * begins where metadata begins is the allocator's own, and is dropped.
 */
void census_add_range(struct census *census, uint64_t start, uint64_t end, enum range_kind kind);

/* Records that a check failed. The reason is a clause; the walker's name is put before it. */
__attribute__((format(printf, 3, 4))) void
census_add_doubt(struct census *census, struct census_doubt doubt, const char *format, ...);

/*
 * Records memory of the allocator that could not be parsed, and that the walker leaves unclaimed.
 */
void census_add_unknown(struct census *census, uint64_t start, uint64_t end);

/* The addresses that no walker has claimed so far: a sorted stb_ds array for the caller to free. */
struct range *census_unclaimed(const struct census *census);

/* The id of a type's name, which is copied; or 0 if there are too many. */
uint32_t census_type(struct census *census, const char *name);

/* The address of the block's links for a garbage collector, or 0 if its type has none. */
static inline uint64_t census_links_of(const struct census *census, const struct block *block)
{
    uint8_t end = block->type ? census->types[block->type - 1].links_end : 0;
    return end ? block->address + end - CENSUS_LINKS_SIZE : 0;
}

/* The block that holds `address`, or NULL. Only once the census is indexed. */
struct block *census_find(const struct census *census, uint64_t address);

/* For the analysis: runs every walker, then indexes the blocks and names their types. */
void census_take(struct census *census);

/* Sorts and indexes the blocks, less those that are cached. It may be called again after more. */
void census_index(struct census *census);

void census_destroy(struct census *census);
