#include "db/analysis/snapshots.h"

#include "common/containers.h"
#include "db/read/blocks.h"

static void add_block(void *context, const struct block *block)
{
    struct snapshot *snapshots = context;
    size_t low = 0, high = arrlenu(snapshots);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (snapshots[middle].time_ns < block->alloc_ns)
            low = middle + 1;
        else
            high = middle;
    }
    double bytes = (double)block->size * block->weight;
    for (size_t i = low; i < arrlenu(snapshots) && snapshots[i].time_ns < block->free_ns; i++) {
        snapshots[i].bytes += bytes;
        if (snapshots[i].site_bytes)
            snapshots[i].site_bytes[block->site] += bytes;
    }
}

bool snapshots_take(const struct profile *profile, struct trace *trace, struct snapshot *snapshots,
                    struct error *error)
{
    struct block_scan scan = {.visit = add_block, .context = snapshots};
    return blocks_scan(profile, trace, &scan, error);
}
