#include "symbolizer/ranges.h"

#include "common/containers.h"

void ranges_add(struct range **ranges, uint64_t start, uint64_t end, size_t value)
{
    if (start < end)
        arrput(*ranges, ((struct range){.start = start, .end = end, .value = value}));
}

/* A search runs backwards, so of ranges with one start, the shortest and then oldest goes last. */
static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->end != b->end)
        return a->end > b->end ? -1 : 1;
    return (a->value < b->value) - (a->value > b->value);
}

void ranges_sort(struct range *ranges)
{
    if (ranges)
        qsort(ranges, arrlenu(ranges), sizeof *ranges, compare_ranges);
    uint64_t reach = 0;
    FOR_EACH (range, ranges)
        range->reach = reach = range->end > reach ? range->end : reach;
}

static size_t count_started(const struct range *ranges, uint64_t address)
{
    size_t low = 0, high = arrlenu(ranges);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct range *ranges_find(const struct range *ranges, uint64_t address,
                                const struct range *previous)
{
    if (!ranges)
        return NULL;
    size_t i = previous ? (size_t)(previous - ranges) : count_started(ranges, address);
    while (i-- > 0 && ranges[i].reach > address)
        if (ranges[i].end > address)
            return &ranges[i];
    return NULL;
}
