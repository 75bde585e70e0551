#include "tracer/recorder/stacks/node_list.h"

#include <stdlib.h>

#include "common/containers.h"

struct listed_node {
    uint64_t id;
    int32_t parent; /* an id, or an enum stack_root */
    uint32_t location;
    bool is_kept;
};

static struct listed_node *find(struct node_list *list, int64_t id)
{
    return id > 0 ? hash_find(&list->by_id, sizeof(struct listed_node), (uint64_t)id) : NULL;
}

void node_list_init(struct node_list *list, const struct stacks *stacks)
{
    *list = (struct node_list){0};
    struct stacks_entry *nodes = stacks_list_nodes(stacks);
    FOR_EACH (node, nodes) {
        struct listed_node *listed = hash_get(&list->by_id, sizeof *listed, node->id);
        listed->parent = (int32_t)(node->key >> 32);
        listed->location = (uint32_t)node->key;
    }
    arrfree(nodes);
}

void node_list_destroy(struct node_list *list)
{
    hash_clear(&list->by_id);
}

void node_list_keep(struct node_list *list, uint32_t id)
{
    for (struct listed_node *node = find(list, id); node && !node->is_kept;
         node = find(list, node->parent))
        node->is_kept = true;
}

bool node_list_is_kept(struct node_list *list, uint32_t id)
{
    const struct listed_node *node = find(list, id);
    return node && node->is_kept;
}

static int compare_ids(const void *a, const void *b)
{
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

uint32_t *node_list_kept_ids(const struct node_list *list)
{
    uint32_t *ids = NULL;
    uint64_t cursor = 0;
    for (const struct listed_node *node; (node = hash_next(&list->by_id, sizeof *node, &cursor));)
        if (node->is_kept)
            arrput(ids, (uint32_t)node->id);
    if (ids)
        qsort(ids, arrlenu(ids), sizeof *ids, compare_ids);
    return ids;
}

void node_list_forget_others(struct node_list *list, struct stacks *stacks)
{
    struct stacks_entry *nodes = stacks_list_nodes(stacks);
    size_t kept = 0;
    FOR_EACH (node, nodes)
        if (node_list_is_kept(list, node->id))
            nodes[kept++] = *node;
    stacks_keep_only(stacks, nodes, kept);
    arrfree(nodes);
}

uint32_t node_list_add_innermost(struct node_list *list, struct stacks *stacks, uint32_t id,
                                 size_t most_frames)
{
    uint32_t *locations = NULL;
    int64_t parent = id;
    for (const struct listed_node *node;
         arrlenu(locations) < most_frames && (node = find(list, parent)); parent = node->parent)
        arrput(locations, node->location);
    if (!locations)
        return 0;

    enum stack_root root = parent > 0 ? STACK_CUT_BY_DEPTH : (enum stack_root)parent;
    parent = root;
    while (arrlen(locations) > 1)
        parent = stacks_node(stacks, parent, arrpop(locations));
    uint32_t stack = stacks_add(stacks, parent, locations[0], root);
    arrfree(locations);
    return stack;
}
