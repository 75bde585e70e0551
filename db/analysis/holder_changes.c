#include "db/analysis/holder_changes.h"

#include "common/containers.h"

#define SAME_SHARE 0.97

struct node {
    struct holder_change change;
    uint32_t *children; /* an stb_ds array of links */
    bool has_changed;
};

/* A node for each link. The caller frees them. */
static struct node *add_up(const struct diff *diff, enum metric metric)
{
    const struct link *links = diff->change->links;
    struct node *nodes = xcalloc(arrlenu(links), sizeof *nodes);
    FOR_EACH (pair, diff->pairs) {
        struct figures change = diff_change(pair);
        struct node *node = &nodes[pair->link];
        diff_add(&node->change.pair, pair);
        node->change.weight += figures_weight(&change, metric);
        node->has_changed |= !figures_are_zero(&change);
    }
    for (uint32_t link = (uint32_t)arrlen(links) - 1; link > 0; link--) {
        struct node *node = &nodes[link], *parent = &nodes[links[link].caller];
        node->change.pair.link = link;
        diff_add(&parent->change.pair, &node->change.pair);
        parent->change.weight += node->change.weight;
        parent->has_changed |= node->has_changed;
        if (node->has_changed)
            arrput(parent->children, link);
    }
    return nodes;
}

static int compare_lightest_first(const void *left, const void *right, void *context)
{
    const struct node *nodes = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    if (nodes[a].change.weight != nodes[b].change.weight)
        return nodes[a].change.weight < nodes[b].change.weight ? -1 : 1;
    return (a < b) - (a > b);
}

/* `place` is that of the node in the outline, plus 1. */
static void push_children(struct node *nodes, uint32_t link, uint32_t place, uint32_t **pending)
{
    struct node *node = &nodes[link];
    if (node->children)
        qsort_r(node->children, arrlenu(node->children), sizeof *node->children,
                compare_lightest_first, nodes);
    FOR_EACH (child, node->children) {
        struct holder_change *change = &nodes[*child].change;
        change->parent = place;
        change->depth = link ? node->change.depth + 1 : 0;
        change->continues = link && change->weight &&
                            (double)change->weight >= (double)node->change.weight * SAME_SHARE;
        arrput(*pending, *child);
    }
    arrfree(node->children);
}

struct holder_change *holder_changes_list(const struct diff *diff, enum metric metric)
{
    AUTO_FREE struct node *nodes = add_up(diff, metric);
    struct holder_change *changes = NULL;
    uint32_t *pending = NULL;
    push_children(nodes, 0, 0, &pending);
    while (arrlen(pending)) {
        uint32_t link = arrpop(pending);
        arrput(changes, nodes[link].change);
        push_children(nodes, link, (uint32_t)arrlen(changes), &pending);
    }
    arrfree(pending);
    return changes;
}

static int compare_heaviest_first(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a < b) - (a > b);
}

uint64_t holder_changes_least_weight(const struct holder_change *changes, size_t most)
{
    uint64_t *weights = NULL, least = 1;
    FOR_EACH (change, changes)
        if (!change->continues && change->weight)
            arrput(weights, change->weight);
    if (most && arrlenu(weights) > most) {
        qsort(weights, arrlenu(weights), sizeof *weights, compare_heaviest_first);
        least = weights[most - 1];
    }
    arrfree(weights);
    return least;
}
