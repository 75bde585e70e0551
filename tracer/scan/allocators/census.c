#include "tracer/scan/allocators/census.h"

#include <inttypes.h>
#include <string.h>

#include "common/containers.h"
#include "tracer/scan/addresses.h"

enum {
    MOST_REASONS = 8,
    MOST_TYPES = (1 << 20) - 1,
    RUN_GAP = 1 << 20, /* blocks this far apart may have another heap between them */
    DROPPED = 15,      /* in place of a block's walker */
};

void census_add_block(struct census *census, uint64_t address, uint64_t size)
{
    if (size > BLOCK_LARGEST || address >= CPU_ADDRESS_LIMIT - size ||
        arrlenu(census->blocks) + census->left_out >= census->most_blocks) {
        census_add_doubt(census, DOUBT_EVERYWHERE(0), "it has more than can be counted");
        return;
    }
    if (arrlenu(census->blocks) >= census->affordable) {
        census->left_out++;
        return;
    }
    struct block block = {
        .address = address,
        .size = size & BLOCK_LARGEST,
        .walker = census->walker & 15u,
    };
    arrput(census->blocks, block);
}

void census_add_cached(struct census *census, uint64_t address)
{
    arrput(census->cached, address);
}

void census_add_in_flight(struct census *census, uint64_t start, uint64_t end)
{
    ranges_add(&census->in_flight, start, end, 0);
}

void census_add_range(struct census *census, uint64_t start, uint64_t end, enum range_kind kind)
{
    struct census_range *last = census->ranges ? &arrlast(census->ranges) : NULL;
    if (start >= end)
        return;
    if (last && kind == RANGE_HEAP && last->kind == kind && last->end == start &&
        last->walker == census->walker)
        last->end = end;
    else
        arrput(census->ranges, ((struct census_range){start, end, kind, census->walker}));
}

void census_add_unknown(struct census *census, uint64_t start, uint64_t end)
{
    ranges_add(&census->unknown, start, end, 0);
}

void census_add_doubt(struct census *census, struct census_doubt doubt, const char *format, ...)
{
    if (doubt.start < doubt.end &&
        (!census->doubts || memcmp(&arrlast(census->doubts), &doubt, sizeof doubt) != 0))
        arrput(census->doubts, doubt);
    if (arrlenu(census->reasons) == MOST_REASONS)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *clause = xvformat(format, arguments);
    va_end(arguments);
    char *reason =
        census->walker_name ? xformat("%s: %s", census->walker_name, clause) : xstrdup(clause);
    FOR_EACH (earlier, census->reasons)
        if (strcmp(*earlier, reason) == 0) {
            free(reason);
            return;
        }
    arrput(census->reasons, reason);
}

struct range *census_unclaimed(const struct census *census)
{
    struct range *claimed = NULL;
    FOR_EACH (range, census->ranges)
        ranges_add(&claimed, range->start, range->end, 0);
    struct range *gaps = addresses_between(claimed);
    arrfree(claimed);
    return gaps;
}

uint32_t census_type(struct census *census, const char *name)
{
    if (!census->types)
        sh_new_arena(census->types);
    if (shgeti(census->types, name) < 0 && shlen(census->types) < MOST_TYPES)
        shputs(census->types, (struct census_type){.key = (char *)name});
    return (uint32_t)(shgeti(census->types, name) + 1);
}

struct block *census_find(const struct census *census, uint64_t address)
{
    uint32_t number = index_find(census->index, address);
    return number == NO_BLOCK ? NULL : &census->blocks[number];
}

static int compare_blocks(const void *left, const void *right)
{
    const struct block *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->size < b->size) - (a->size > b->size);
}

static bool are_sorted(const struct block *blocks)
{
    for (size_t i = 1; i < arrlenu(blocks); i++)
        if (blocks[i].address < blocks[i - 1].address)
            return false;
    return true;
}

/* Walkers add long ascending runs, so that putting the runs in order nearly always sorts all. */
static void sort_blocks(struct census *census)
{
    struct block *blocks = census->blocks, *sorted = NULL;
    size_t count = arrlenu(blocks);
    if (!count || are_sorted(blocks))
        return;
    struct run {
        struct block first;
        size_t start, count;
    } *runs = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!i || blocks[i].address - (blocks[i - 1].address + blocks[i - 1].size) > RUN_GAP ||
            blocks[i].size >= CPU_PAGE || blocks[i - 1].size >= CPU_PAGE ||
            blocks[i].address / RUN_GAP != blocks[i - 1].address / RUN_GAP)
            arrput(runs, ((struct run){.first = blocks[i], .start = i}));
        arrlast(runs).count++;
    }
    qsort(runs, arrlenu(runs), sizeof *runs, compare_blocks);
    arrsetcap(sorted, count);
    FOR_EACH (run, runs)
        memcpy(arraddnptr(sorted, run->count), blocks + run->start, run->count * sizeof *blocks);
    arrfree(runs);
    arrfree(blocks);
    census->blocks = sorted;
    if (!are_sorted(sorted))
        qsort(sorted, count, sizeof *sorted, compare_blocks);
}

/* Removes the dropped blocks, and those that overlap an earlier one. */
static void compact(struct census *census)
{
    size_t kept = 0;
    uint64_t reach = 0;
    FOR_EACH (block, census->blocks) {
        if (block->walker == DROPPED)
            continue;
        if (block->address < reach) {
            census_add_doubt(census, DOUBT_EVERYWHERE(0), "two blocks overlap at %#" PRIx64,
                             block->address);
            continue;
        }
        reach = block->address + (block->size ? block->size : 1);
        census->blocks[kept++] = *block;
    }
    if (census->blocks)
        arrsetlen(census->blocks, kept);
    index_free(census->index);
    census->index = index_new(census->blocks, kept);
}

/* Returns whether any block was dropped. */
static bool drop_unused(struct census *census)
{
    bool dropped = false;
    FOR_EACH (address, census->cached) {
        struct block *block = census_find(census, *address);
        if (!block) {
            if (!ranges_find(census->unknown, *address, NULL))
                census_add_doubt(census, (struct census_doubt){0},
                                 "a free list leads to %#" PRIx64 ", which is no block", *address);
        } else if (block->walker != DROPPED) {
            census->allocators[block->walker].cached_count++;
            census->allocators[block->walker].cached_bytes += block->size;
            block->walker = DROPPED;
            dropped = true;
        }
    }
    arrfree(census->cached);
    FOR_EACH (range, census->ranges) {
        struct block *block =
            range->kind == RANGE_METADATA ? census_find(census, range->start) : NULL;
        if (block && block->address == range->start) {
            block->walker = DROPPED;
            dropped = true;
        }
    }
    return dropped;
}

void census_index(struct census *census)
{
    ranges_sort(census->unknown);
    sort_blocks(census);
    compact(census);
    if (drop_unused(census))
        compact(census);
}

void census_destroy(struct census *census)
{
    FOR_EACH (reason, census->reasons)
        free(*reason);
    arrfree(census->reasons);
    arrfree(census->allocators);
    arrfree(census->blocks);
    arrfree(census->ranges);
    arrfree(census->doubts);
    arrfree(census->unknown);
    arrfree(census->cached);
    arrfree(census->in_flight);
    shfree(census->types);
    index_free(census->index);
}
