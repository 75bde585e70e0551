#include "tracer/scan/graph/tree.h"

#include <inttypes.h>
#include <string.h>

#include "common/containers.h"

/* Besides the roots. */
enum { MOST_KEPT = 5000 };

struct tally {
    uint64_t own_count, own_bytes, text_count;
    uint64_t count, bytes, retained_bytes;
};

/* Blocks with one holder and the same dominators come in long runs, so they are summed first. */
static void add_retained(const struct graph *graph, struct tally *tallies)
{
    struct key_table sums = {0};
    for (uint32_t block = 0; block < graph->count; block++) {
        const struct node *node = &graph->nodes[block];
        uint64_t size = graph->blocks[block].size;
        if (node->state != NODE_REACHED)
            continue;
        struct tally *tally = &tallies[node->owner];
        tally->own_count++;
        tally->own_bytes += size;
        tally->text_count += graph->blocks[block].type == graph->text_type;
        struct key_entry *sum =
            sums.count ? key_table_entry(&sums, node->owner, node->dominators) : NULL;
        if (sum && sum->value)
            sum->value += size;
        else if (size)
            key_table_put(&sums, node->owner, node->dominators, size);
    }
    const struct holder *holders = graph->holders.list;
    for (const struct key_entry *sum = sums.entries; sum && sum < sums.entries + sums.capacity;
         sum++)
        for (uint64_t id = sum->value ? sum->first : 0; id; id = holders[id].parent)
            if (sum->second >> holders[id].depth & 1)
                tallies[id].retained_bytes += sum->value;
    key_table_destroy(&sums);
}

static struct tally *count_holders(const struct graph *graph)
{
    const struct holder *holders = graph->holders.list;
    struct tally *tallies = xcalloc(arrlenu(holders), sizeof *tallies);
    add_retained(graph, tallies);
    for (size_t id = arrlenu(holders) - 1; id > 0; id--) {
        tallies[id].count += tallies[id].own_count;
        tallies[id].bytes += tallies[id].own_bytes;
        tallies[holders[id].parent].count += tallies[id].count;
        tallies[holders[id].parent].bytes += tallies[id].bytes;
    }
    return tallies;
}

static char *field_name(uint32_t field)
{
    static const char *const registers[THREAD_REGISTERS] = {
        "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
        "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"};
    if (field == FIELD_NONE)
        return xstrdup("");
    if (field == FIELD_ELEMENT)
        return xstrdup("[] ");
    return field >= FIELD_REGISTER ? xformat("%%%s ", registers[field - FIELD_REGISTER])
                                   : xformat("+0x%" PRIx32 " ", field);
}

static char *holder_name(const struct graph *graph, const struct holder *holder,
                         const struct tally *tally)
{
    if (!holder->parent)
        return xstrdup(holder->root_name);
    bool linked = holder->linked >= (tally->own_count + 1) / 2;
    const char *what = holder->type ? graph->census->types[holder->type - 1].key
                       : tally->text_count * 2 > tally->own_count ? "text"
                       : holder->has_arrays && !linked            ? "array"
                                                                  : "blocks";
    const char *shape = !linked ? "" : holder->forks > holder->linked / 8 ? " (tree)" : " (list)";
    AUTO_FREE char *field = field_name(holder->field);
    return xformat("%s%s%s", field, what, shape);
}

/* A parent is as large as any child and has a lower id, so it comes first. */
static int compare_holders(const void *left, const void *right, void *context)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const struct tally *tallies = context;
    if (tallies[a].bytes != tallies[b].bytes)
        return tallies[a].bytes > tallies[b].bytes ? -1 : 1;
    return (a > b) - (a < b);
}

uint32_t *tree_build(const struct graph *graph, struct scan_result *result)
{
    const struct holder *holders = graph->holders.list;
    uint32_t count = (uint32_t)arrlenu(holders), kept = 0;
    AUTO_FREE struct tally *tallies = count_holders(graph);
    AUTO_FREE uint32_t *order = xcalloc(count, sizeof *order);
    for (uint32_t id = 0; id < count; id++)
        order[id] = id;
    qsort_r(order + 1, count - 1, sizeof *order, compare_holders, tallies);

    uint32_t *ids = xcalloc(count, sizeof *ids);
    for (uint32_t i = 1; i < count; i++) {
        const struct holder *holder = &holders[order[i]];
        const struct tally *tally = &tallies[order[i]];
        ids[order[i]] = ids[holder->parent];
        if (!tally->count || (holder->parent && kept++ >= MOST_KEPT))
            continue;
        struct scan_holder row = {
            .parent = ids[holder->parent],
            .name = holder_name(graph, holder, tally),
            .count = tally->count,
            .bytes = tally->bytes,
            .retained_bytes = tally->retained_bytes,
        };
        arrput(result->holders, row);
        ids[order[i]] = (uint32_t)arrlenu(result->holders);
    }
    return ids;
}
