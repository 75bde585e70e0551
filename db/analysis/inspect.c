#include "db/analysis/inspect.h"

#include "common/clock.h"
#include "common/containers.h"
#include "db/read/folding.h"

struct inspector {
    struct inspection *inspection;
    struct tally *by_link; /* of the stack that freed */
    bool is_full;          /* so blocks[INSPECT_MOST_BLOCKS - 1] is the one to beat */
};

int64_t inspect_lifetime_limit(int bucket)
{
    int64_t limit = MICROSECOND;
    while (bucket-- > 0)
        limit *= 10;
    return limit;
}

static void add_to(struct tally *tally, struct tally part)
{
    tally->count += part.count;
    tally->bytes += part.bytes;
}

static int compare_blocks(const void *left, const void *right)
{
    const struct block *a = left, *b = right;
    if ((a->free_ns == BLOCK_LIVE) != (b->free_ns == BLOCK_LIVE))
        return a->free_ns == BLOCK_LIVE ? -1 : 1;
    if (a->size != b->size)
        return a->size > b->size ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static void keep_first_blocks(struct inspector *inspector)
{
    struct block **blocks = &inspector->inspection->blocks;
    if (*blocks)
        qsort(*blocks, arrlenu(*blocks), sizeof **blocks, compare_blocks);
    inspector->is_full = arrlen(*blocks) >= INSPECT_MOST_BLOCKS;
    if (inspector->is_full)
        arrsetlen(*blocks, INSPECT_MOST_BLOCKS);
}

static void visit(void *context, const struct block *block)
{
    struct inspector *inspector = context;
    struct inspection *inspection = inspector->inspection;
    struct tally tally = {block->weight, block->weight * (double)block->size};
    inspection->rows++;
    add_to(&inspection->all, tally);
    add_to(
        &inspection->sizes[block->size <= 1 ? 0 : 64 - __builtin_clzll((uint64_t)block->size - 1)],
        tally);
    if (block->free_ns == BLOCK_LIVE) {
        add_to(&inspection->live, tally);
    } else {
        int bucket = 0;
        while (bucket < INSPECT_LIFETIMES - 1 &&
               block->free_ns - block->alloc_ns >= inspect_lifetime_limit(bucket))
            bucket++;
        add_to(&inspection->lifetimes[bucket], tally);
        add_to(&inspector->by_link[block->free_link], tally);
    }
    if (!inspector->is_full ||
        compare_blocks(block, &inspection->blocks[INSPECT_MOST_BLOCKS - 1]) < 0)
        arrput(inspection->blocks, *block);
    if (arrlen(inspection->blocks) == 2 * INSPECT_MOST_BLOCKS)
        keep_first_blocks(inspector);
}

static int compare_freers(const void *left, const void *right)
{
    const struct freer *a = left, *b = right;
    if (a->tally.bytes != b->tally.bytes)
        return a->tally.bytes > b->tally.bytes ? -1 : 1;
    return (a->link > b->link) - (a->link < b->link);
}

static void list_freers(struct inspector *inspector, const struct profile *profile)
{
    struct line {
        const char *name, *file;
        int64_t number;
    };
    struct {
        struct line key;
        struct freer value;
    } *lines = NULL;
    AUTO_FREE enum frame_role *roles = folding_roles(profile);
    for (uint32_t link = 0; link < arrlenu(profile->links); link++) {
        if (inspector->by_link[link].count == 0)
            continue;
        uint32_t folded = folding_apply(profile, roles, link);
        const struct frame *frame = profile_frame(profile, folded);
        struct line key = {frame->name, frame->file, frame->line};
        if (hmgeti(lines, key) < 0)
            hmput(lines, key, (struct freer){.link = folded});
        add_to(&hmgetp(lines, key)->value.tally, inspector->by_link[link]);
    }
    struct freer **freers = &inspector->inspection->freers;
    for (ptrdiff_t i = 0; i < hmlen(lines); i++)
        arrput(*freers, lines[i].value);
    hmfree(lines);
    if (*freers)
        qsort(*freers, arrlenu(*freers), sizeof **freers, compare_freers);
}

struct inspection *inspect_blocks(const struct profile *profile, struct trace *trace,
                                  const bool *sites, struct error *error)
{
    AUTO_FREE struct tally *by_link = xcalloc(arrlenu(profile->links), sizeof *by_link);
    struct inspector inspector = {xcalloc(1, sizeof(struct inspection)), by_link, false};
    struct block_pass pass = {
        .sites = sites, .detailed = true, .visit = visit, .context = &inspector};
    if (!blocks_visit(profile, trace, &pass, error)) {
        inspect_free(inspector.inspection);
        return NULL;
    }
    keep_first_blocks(&inspector);
    list_freers(&inspector, profile);
    return inspector.inspection;
}

void inspect_free(struct inspection *inspection)
{
    if (!inspection)
        return;
    arrfree(inspection->freers);
    arrfree(inspection->blocks);
    free(inspection);
}
