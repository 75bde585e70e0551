#include "tracer/scan/addresses.h"

#include "common/containers.h"
#include "tracer/arch/arch.h"

static int compare_addresses(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void addresses_sort(uint64_t **addresses)
{
    if (!*addresses)
        return;
    qsort(*addresses, arrlenu(*addresses), sizeof **addresses, compare_addresses);
    size_t kept = 0;
    FOR_EACH (address, *addresses)
        if (!kept || *address != (*addresses)[kept - 1])
            (*addresses)[kept++] = *address;
    arrsetlen(*addresses, kept);
}

uint64_t addresses_first_from(const uint64_t *addresses, uint64_t start, uint64_t end)
{
    size_t low = 0, high = arrlenu(addresses);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (addresses[middle] < start)
            low = middle + 1;
        else
            high = middle;
    }
    return low < arrlenu(addresses) && addresses[low] < end ? addresses[low] : end;
}

struct range *addresses_between(struct range *taken)
{
    struct range *gaps = NULL;
    uint64_t reach = 0;
    ranges_sort(taken);
    FOR_EACH (range, taken) {
        ranges_add(&gaps, reach,
                   range->start < CPU_ADDRESS_LIMIT ? range->start : CPU_ADDRESS_LIMIT, 0);
        reach = range->reach;
    }
    ranges_add(&gaps, reach, CPU_ADDRESS_LIMIT, 0);
    ranges_sort(gaps);
    return gaps;
}

const struct range *addresses_gap_from(const struct range *gaps, uint64_t address)
{
    size_t low = 0, high = arrlenu(gaps);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (gaps[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < arrlenu(gaps) ? &gaps[low] : NULL;
}
