#include "tracer/scan/known.h"

#include "common/containers.h"

static bool is_unclaimed(const struct range *unclaimed, const struct scan_known_block *known)
{
    const struct range *gap = ranges_find(unclaimed, known->address, NULL);
    return gap && known->size <= gap->end - known->address;
}

/*
 * A page that has a block of an allocator is that allocator's, and if all blocks are known, the
 * rest of the page is free. That does not hold for a pool that lies among other variables.
 */
static void claim(struct census *census, const struct block *block, bool all_known)
{
    uint64_t start = block->address, end = start + block->size;
    const struct image_mapping *mapping = image_find(census->image, start);
    bool among_variables = ranges_find(census->modules->data, start, NULL) ||
                           ranges_find(census->modules->data, cpu_page_down(start), NULL) ||
                           image_is_file(mapping);
    /* A static program has its first thread's variables at the start of its heap. */
    const struct thread_area *first = census->threads;
    among_variables |=
        first && cpu_page_down(start) < first->tls_end && cpu_page_up(end) > first->tls_start;
    if (all_known && !among_variables) {
        start = cpu_page_down(start);
        end = cpu_page_up(end);
    }
    const struct census_range *last = census->ranges ? &arrlast(census->ranges) : NULL;
    if (last && last->walker == census->walker && last->end > start)
        start = last->end;
    census_add_range(census, start, end, RANGE_HEAP);
}

static int compare_known(const void *left, const void *right)
{
    const struct block *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->size < b->size) - (a->size > b->size);
}

static void add_unwalked(struct census *census, const struct scan_request *request)
{
    struct range *unclaimed = census_unclaimed(census);
    struct block *blocks = NULL;
    for (size_t i = 0; i < request->known_count; i++) {
        const struct scan_known_block *known = &request->known[i];
        if (is_unclaimed(unclaimed, known) && !census_find(census, known->address) &&
            !ranges_find(census->unknown, known->address, NULL) && known->size <= BLOCK_LARGEST &&
            image_covers(census->image, known->address, known->size))
            arrput(blocks, ((struct block){known->address, .size = known->size & BLOCK_LARGEST}));
    }
    arrfree(unclaimed);
    if (!blocks && (census->allocators || !request->known_are_all))
        return;
    census->walker = (uint8_t)arrlenu(census->allocators);
    arrput(census->allocators, (struct scan_allocator){.name = "recorded"});
    if (blocks)
        qsort(blocks, arrlenu(blocks), sizeof *blocks, compare_known);
    /* A block that was carved out of another stays a part of it. */
    uint64_t reach = 0;
    FOR_EACH (block, blocks) {
        if (block->address < reach)
            continue;
        reach = block->address + (block->size ? block->size : 1);
        census_add_block(census, block->address, block->size);
        claim(census, block, request->known_are_all);
    }
    arrfree(blocks);
    census_index(census);
}

/* An allocator rounds sizes up, and may align a pointer within its block, but only so far. */
static bool is_same_block(const struct block *block, const struct scan_known_block *known)
{
    uint64_t slack = block->size - known->size, alignment = known->address & -known->address;
    return known->address - block->address < alignment && slack <= UINT32_MAX &&
           slack <= 2 * known->size + 2 * CPU_PAGE;
}

struct origin *known_join(struct census *census, const struct scan_request *request)
{
    add_unwalked(census, request);
    FOR_EACH (block, census->blocks) {
        census->allocators[block->walker].count++;
        census->allocators[block->walker].bytes += block->size;
    }
    if (!request->known_count)
        return NULL;
    struct origin *origins = xcalloc(arrlenu(census->blocks), sizeof *origins);
    /* A block with several known ones in it is a pool, and none of them is all of it. */
    AUTO_FREE uint8_t *known_inside = xcalloc(arrlenu(census->blocks), sizeof *known_inside);
    const struct scan_known_block *end = request->known + request->known_count;
    for (const struct scan_known_block *known = request->known; known < end; known++) {
        const struct block *block = census_find(census, known->address);
        if (block && known_inside[block - census->blocks] < 2)
            known_inside[block - census->blocks]++;
    }
    for (const struct scan_known_block *known = request->known; known < end; known++) {
        struct block *block = census_find(census, known->address);
        if (!block || known->size > block->size - (known->address - block->address))
            continue;
        struct origin *origin = &origins[block - census->blocks];
        if (!origin->stack || block->address == known->address)
            origin->stack = known->stack;
        if (known_inside[block - census->blocks] == 1 && is_same_block(block, known)) {
            origin->slack = (uint32_t)(block->size - known->size);
            block->address = known->address;
            block->size = known->size & BLOCK_LARGEST;
        }
    }
    return origins;
}
