#include "tracer/scan/graph/lost.h"

#include "common/memory.h"
#include "tracer/scan/graph/edges.h"

/*
 * The first pass starts a search from each block that no earlier search has visited. No such start
 * can be reached from an earlier one, but it may be from a later one. So the second pass takes the
 * starts in reverse, and those that are still untouched when their turn comes are the root leaks.
 */

static void visit(struct graph *graph, uint32_t from, uint32_t target)
{
    (void)from;
    struct node *node = &graph->nodes[target];
    if (node->state == NODE_UNSEEN && !node->visited) {
        node->visited = true;
        graph->queue[graph->queue_tail++] = target;
    }
}

static void hang(struct graph *graph, uint32_t from, uint32_t target)
{
    struct node *node = &graph->nodes[target];
    uint32_t leak = graph->nodes[from].owner;
    if (target == leak)
        node->cycle = true;
    if (node->state == NODE_UNSEEN) {
        *node = (struct node){.owner = leak, .state = NODE_INDIRECT};
        graph->queue[graph->queue_tail++] = target;
    }
}

static void search(struct graph *graph, struct edges *edges, uint32_t start,
                   void (*on_edge)(struct graph *graph, uint32_t from, uint32_t target))
{
    graph->queue_tail = 0;
    edges_visit(graph, edges, start, on_edge);
    while (graph->queue_tail)
        edges_visit(graph, edges, graph->queue[--graph->queue_tail], on_edge);
}

void lost_classify(struct graph *graph)
{
    AUTO_FREE struct edges *edges = xrealloc(NULL, sizeof *edges);
    for (uint32_t block = 0; block < graph->count; block++) {
        struct node *node = &graph->nodes[block];
        if (node->state != NODE_UNSEEN || node->visited)
            continue;
        node->visited = true;
        search(graph, edges, block, visit);
        node->owner = NO_BLOCK; /* marks it as a start */
    }
    for (uint32_t block = graph->count; block-- > 0;) {
        struct node *node = &graph->nodes[block];
        if (node->state != NODE_UNSEEN || node->owner != NO_BLOCK)
            continue;
        *node = (struct node){.owner = block, .state = NODE_LOST};
        search(graph, edges, block, hang);
    }
}
