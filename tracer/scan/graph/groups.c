#include "tracer/scan/graph/groups.h"

#include "common/containers.h"

enum { LARGEST_EXACT_SIZE = 4096, MOST_SIZED_GROUPS = 100000 };

struct grouping {
    struct graph *graph;
    const uint32_t *holder_ids;
    bool contents;
    struct scan_result *result;
    struct key_table groups; /* to ids */
    struct key_table likely; /* from a shape, to the votes for its commonest stack and that stack */
};

/* Large blocks that were grown, and text, come in every size. */
static uint64_t size_class(const struct graph *graph, uint32_t block)
{
    uint64_t size = graph_given_size(graph, block);
    if (graph->blocks[block].type == graph->text_type)
        return 0;
    return size <= LARGEST_EXACT_SIZE ? size
                                      : LARGEST_EXACT_SIZE + 64 - (uint64_t)__builtin_clzll(size);
}

/* What blocks from one place in a program have in common: holder, state, type and size. */
static void shape_of(const struct graph *graph, uint32_t block, uint64_t shape[2])
{
    const struct node *node = &graph->nodes[block];
    shape[0] = node->state == NODE_REACHED ? node->owner : 0;
    shape[1] = (uint64_t)graph->blocks[block].type << 42 | (uint64_t)node->state << 40 |
               graph_given_size(graph, block);
}

static void count_votes(struct grouping *grouping)
{
    const struct graph *graph = grouping->graph;
    struct key_table votes = {0};
    for (uint32_t block = 0; block < graph->count; block++) {
        uint64_t shape[2], stack = graph->origins[block].stack;
        if (!stack)
            continue;
        shape_of(graph, block, shape);
        uint64_t count = key_table_get(&votes, shape[0] | stack << 32, shape[1]) + 1;
        key_table_put(&votes, shape[0] | stack << 32, shape[1], count);
        if (count > key_table_get(&grouping->likely, shape[0], shape[1]) >> 32)
            key_table_put(&grouping->likely, shape[0], shape[1], count << 32 | stack);
    }
    key_table_destroy(&votes);
}

static void add_sample(const struct grouping *grouping, struct scan_group *group,
                       const struct block *block)
{
    struct scan_sample *sample = &group->samples[group->sample_count++];
    *sample = (struct scan_sample){.address = block->address, .size = block->size};
    size_t size = block->size < SCAN_CONTENT_BYTES ? block->size : SCAN_CONTENT_BYTES;
    if (grouping->contents &&
        image_read(grouping->graph->census->image, block->address, sample->content, size))
        sample->content_size = (uint8_t)size;
}

static void add_block(struct grouping *grouping, uint32_t number)
{
    struct graph *graph = grouping->graph;
    struct scan_result *result = grouping->result;
    const struct block *block = &graph->blocks[number];
    struct node *node = &graph->nodes[number];
    uint32_t stack = graph->origins ? graph->origins[number].stack : 0;
    bool inferred = false;
    if (!stack && grouping->likely.count) {
        uint64_t shape[2];
        shape_of(graph, number, shape);
        stack = (uint32_t)key_table_get(&grouping->likely, shape[0], shape[1]);
        inferred = stack != 0;
    }
    uint32_t holder = node->state == NODE_REACHED ? grouping->holder_ids[node->owner] : 0;
    uint32_t leak = node->state == NODE_INDIRECT ? graph->nodes[node->owner].owner + 1 : 0;
    /* Of a lost block with no stack, its size is the best clue to where it came from. */
    bool by_size = !holder && !stack && grouping->groups.count < MOST_SIZED_GROUPS;
    uint64_t first = (uint64_t)stack << 32 | holder | leak;
    uint64_t second = (by_size ? size_class(graph, number) : 0) << 24 | (uint64_t)block->type << 4 |
                      (uint64_t)node->state << 2 | (uint64_t)node->cycle << 1 | inferred;
    uint32_t id = (uint32_t)key_table_get(&grouping->groups, first, second);
    if (!id) {
        struct scan_group group = {
            .state = holder ? SCAN_REACHABLE
                     : leak ? SCAN_INDIRECT
                            : SCAN_LOST,
            .holder = holder,
            .leak = leak,
            .cycle = node->cycle,
            .type = block->type ? result->types[block->type - 1] : NULL,
            .stack = stack,
            .inferred = inferred,
        };
        arrput(result->groups, group);
        id = (uint32_t)arrlenu(result->groups);
        key_table_put(&grouping->groups, first, second, id);
    }
    struct scan_group *group = &result->groups[id - 1];
    group->count++;
    group->bytes += block->size;
    if (group->sample_count < SCAN_SAMPLES)
        add_sample(grouping, group, block);
    if (leak) {
        result->groups[leak - 1].indirect_count++;
        result->groups[leak - 1].indirect_bytes += block->size;
    }
    node->owner = id - 1;
}

void groups_build(struct graph *graph, const uint32_t *holder_ids, bool contents,
                  struct scan_result *result)
{
    struct grouping grouping = {graph, holder_ids, contents, result, {0}, {0}};
    for (ptrdiff_t i = 0; i < shlen(graph->census->types); i++)
        arrput(result->types, xstrdup(graph->census->types[i].key));
    if (graph->origins)
        count_votes(&grouping);
    /* An indirect block's group depends on that of the lost block that it hangs from. */
    for (uint32_t block = 0; block < graph->count; block++)
        if (graph->nodes[block].state != NODE_INDIRECT)
            add_block(&grouping, block);
    for (uint32_t block = 0; block < graph->count; block++)
        if (graph->nodes[block].state == NODE_INDIRECT)
            add_block(&grouping, block);
    key_table_destroy(&grouping.groups);
    key_table_destroy(&grouping.likely);
}

static int compare_groups(const void *left, const void *right, void *context)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const struct scan_group *groups = context;
    uint64_t a_bytes = groups[a].bytes + groups[a].indirect_bytes;
    uint64_t b_bytes = groups[b].bytes + groups[b].indirect_bytes;
    if (a_bytes != b_bytes)
        return a_bytes > b_bytes ? -1 : 1;
    return (a > b) - (a < b);
}

void groups_sort(struct scan_result *result)
{
    uint32_t count = (uint32_t)arrlenu(result->groups);
    AUTO_FREE uint32_t *order = xcalloc(count, sizeof *order);
    AUTO_FREE uint32_t *new_ids = xcalloc(count + 1, sizeof *new_ids);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_groups, result->groups);
    for (uint32_t i = 0; i < count; i++)
        new_ids[order[i] + 1] = i + 1;
    struct scan_group *sorted = NULL;
    for (uint32_t i = 0; i < count; i++) {
        arrput(sorted, result->groups[order[i]]);
        sorted[i].leak = new_ids[sorted[i].leak];
    }
    arrfree(result->groups);
    result->groups = sorted;
}
