#include "tracer/recorder/stacks/drafts.h"

#include "common/containers.h"

struct entry {
    uint64_t key;
    uint32_t id;
};

uint32_t drafts_node(struct drafts *drafts, int64_t parent, uint32_t location, uint64_t pc)
{
    struct entry *entry = hash_get(&drafts->ids, sizeof *entry, (uint64_t)parent << 32 | location);
    if (!entry->id) {
        arrput(drafts->all, ((struct draft){pc, location, (int32_t)parent}));
        entry->id = (uint32_t)arrlen(drafts->all);
    }
    return entry->id;
}

const struct draft *drafts_get(const struct drafts *drafts, int64_t id)
{
    return id > 0 && id <= arrlen(drafts->all) ? &drafts->all[id - 1] : NULL;
}

void drafts_destroy(struct drafts *drafts)
{
    arrfree(drafts->all);
    hash_clear(&drafts->ids);
}
