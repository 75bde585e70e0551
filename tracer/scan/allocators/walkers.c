/* The table of walkers. */
#include "common/containers.h"
#include "tracer/scan/allocators/census.h"

extern const struct walker glibc_walker, jemalloc_walker, mimalloc_walker, pymalloc_walker,
    tcmalloc_walker;

/* glibc comes last, since it looks for its mapped chunks in the memory that is left. */
static const struct walker *const walkers[] = {
    &jemalloc_walker, &tcmalloc_walker, &mimalloc_walker, &pymalloc_walker, &glibc_walker,
};

/* No block is smaller than a word. Pages of blocks that were never written are not copied. */
static uint64_t room_for_blocks(const struct image *image)
{
    uint64_t room = 0;
    FOR_EACH (mapping, image->mappings)
        if (mapping->bytes)
            room += (mapping->end - mapping->start) / 8;
    return room < INT32_MAX ? room : INT32_MAX;
}

void census_take(struct census *census)
{
    bool found[COUNT_OF(walkers)];
    census->most_blocks = room_for_blocks(census->image);
    for (size_t i = 0; i < COUNT_OF(walkers); i++) {
        census->walker = (uint8_t)arrlenu(census->allocators);
        census->walker_name = walkers[i]->name;
        found[i] = walkers[i]->walk(census);
        struct scan_allocator allocator = {.name = walkers[i]->name,
                                           .release_hint = walkers[i]->release_hint};
        if (found[i])
            arrput(census->allocators, allocator);
    }
    census->walker_name = NULL;
    census_index(census);
    for (size_t i = 0; i < COUNT_OF(walkers); i++)
        if (found[i] && walkers[i]->name_types)
            walkers[i]->name_types(census);
}
