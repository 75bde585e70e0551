#include "tracer/scan/residency.h"

#include <string.h>

#include "common/containers.h"
#include "common/units.h"

/* A part is worth a remark if it is this large, and this share of RSS. */
enum { NOTABLE_BYTES = 4 << 20, NOTABLE_PERCENT = 20, MOSTLY_PERCENT = 50 };

struct account {
    const struct graph *graph;
    struct scan_result *result;
    struct range *heaps, *metadata, *stacks; /* a heap's value is its walker */
};

/* A range that overlaps the page at its start, its end or its middle; or NULL. */
static const struct range *touching(const struct range *ranges, uint64_t page)
{
    const struct range *range = ranges_find(ranges, page, NULL);
    return range ? range : ranges_find(ranges, page + CPU_PAGE - 1, NULL);
}

/* Returns false if no block overlaps the page. */
static bool add_page_of_blocks(struct account *account, uint64_t page)
{
    const struct graph *graph = account->graph;
    const struct block_index *index = graph->census->index;
    if (!index_may_hold(index, page))
        return false;
    struct index_page blocks = *index_page_of(index, page);
    uint64_t used = 0;
    for (uint32_t i = blocks.first; i < blocks.first + blocks.count; i++) {
        uint64_t start = graph->blocks[i].address, end = start + graph->blocks[i].size;
        start = start > page ? start : page;
        end = end < page + CPU_PAGE ? end : page + CPU_PAGE;
        used += end > start ? end - start : 0;
    }
    if (!blocks.count)
        return false;
    account->result->memory[SCAN_PART_BLOCKS] += used;
    account->result->memory[SCAN_PART_FRAGMENTS] += CPU_PAGE - used;
    for (uint32_t i = blocks.first; used < CPU_PAGE / 2 && i < blocks.first + blocks.count; i++)
        account->result->groups[graph->nodes[i].owner].pinned_bytes +=
            (CPU_PAGE - used) / blocks.count;
    return true;
}

static enum scan_part part_of(struct account *account, const struct image_mapping *mapping,
                              uint64_t page)
{
    const struct range *heap = touching(account->heaps, page);
    if (ranges_find(account->graph->census->unknown, page, NULL)) {
        account->result->unknown_bytes += CPU_PAGE;
        return SCAN_PART_OTHER;
    }
    if (heap && !touching(account->metadata, page)) {
        account->result->allocators[heap->value].releasable_bytes += CPU_PAGE;
        return SCAN_PART_RELEASABLE;
    }
    if (touching(account->stacks, page) || strcmp(mapping->path, "[stack]") == 0)
        return SCAN_PART_STACKS;
    /* Shared memory has a path too, of a file that is on no disk. */
    if (mapping->shared && (mapping->writable || !image_is_file(mapping)))
        return SCAN_PART_SHARED;
    return image_is_file(mapping) ? SCAN_PART_FILES : SCAN_PART_OTHER;
}

static void add_mapping(struct account *account, const struct image_mapping *mapping)
{
    uint64_t pages = mapping->resident ? (mapping->end - mapping->start) / CPU_PAGE : 0;
    for (uint64_t word = 0; word * 64 < pages; word++)
        for (uint64_t bits = mapping->resident[word]; bits; bits &= bits - 1) {
            uint64_t page =
                mapping->start + (word * 64 + (uint64_t)__builtin_ctzll(bits)) * CPU_PAGE;
            if (page >= mapping->end)
                return;
            account->result->rss_bytes += CPU_PAGE;
            if (mapping->ours)
                account->result->memory[SCAN_PART_ALLOCTRACE] += CPU_PAGE;
            else if (!add_page_of_blocks(account, page))
                account->result->memory[part_of(account, mapping, page)] += CPU_PAGE;
        }
}

void residency_account(const struct graph *graph, struct scan_result *result)
{
    const struct census *census = graph->census;
    struct account account = {.graph = graph, .result = result};
    FOR_EACH (range, census->ranges)
        ranges_add(range->kind == RANGE_HEAP ? &account.heaps : &account.metadata, range->start,
                   range->end, range->walker);
    /* Other threads than the first have their variables at the top of their stacks. */
    FOR_EACH (area, census->threads)
        ranges_add(&account.stacks, area->stack_start,
                   area->stack_end == area->tls_start ? area->tls_end : area->stack_end, 0);
    ranges_sort(account.heaps);
    ranges_sort(account.metadata);
    ranges_sort(account.stacks);
    FOR_EACH (mapping, census->image->mappings)
        add_mapping(&account, mapping);
    arrfree(account.heaps);
    arrfree(account.metadata);
    arrfree(account.stacks);
}

static bool is_share(const struct scan_result *result, uint64_t bytes, uint64_t percent)
{
    return bytes >= NOTABLE_BYTES && bytes >= result->rss_bytes / 100 * percent;
}

void residency_advise(struct scan_result *result)
{
    /* Headers and rounding are fragments too, but only sparse pages are anyone's fault. */
    uint64_t pinned = 0;
    FOR_EACH (group, result->groups)
        pinned += group->pinned_bytes;
    result->fragmented = is_share(result, pinned, NOTABLE_PERCENT);

    const struct scan_allocator *most = NULL;
    FOR_EACH (allocator, result->allocators)
        if (allocator->release_hint &&
            (!most || allocator->releasable_bytes > most->releasable_bytes))
            most = allocator;
    if (most && is_share(result, most->releasable_bytes, NOTABLE_PERCENT / 2))
        result->advice =
            xformat("%s keeps %s in whole free pages, which %s would give back.", most->name,
                    units_size((int64_t)most->releasable_bytes).text, most->release_hint);
    else if (result->fragmented)
        result->advice = xformat("A trim or purge would not help: %s of free space lies in pages "
                                 "that a few blocks keep in use.",
                                 units_size((int64_t)pinned).text);
    else if (is_share(result, result->memory[SCAN_PART_OTHER], MOSTLY_PERCENT))
        result->advice = xstrdup("Most of RSS is in no heap that a scan can read: in globals, in "
                                 "the program's own mappings, or in another allocator.");
}
