#include "tracer/scan/graph/mark.h"

#include <stdlib.h>

#include "common/memory.h"

enum {
    BATCH = 64, /* blocks whose edges are resolved together */
    LOOK_AHEAD = 16,
    FEWEST_ELEMENTS = 4,
    MOST_FIELDS = 256,    /* more pointers than this make an array, whatever they point to */
    NODE_LINK_WORDS = 16, /* how far into a node its links are looked for */
    ALL_DEPTHS = (1 << HOLDER_DEPTHS) - 1,
};

/* Where some edges come from: a block, or a root. */
struct source {
    uint32_t holder, dominators;
    const struct block *block; /* NULL for a root */
    uint64_t base;
    uint32_t field;
    bool passing;
};

static uint32_t class_of(const struct graph *graph, const struct block *block)
{
    return block->type == graph->text_type ? 0 : (uint32_t)block->type;
}

static bool are_alike(const struct graph *graph, const struct block *a, const struct block *b)
{
    return a->type == b->type && a->type != graph->text_type &&
           graph_given_size(graph, (uint32_t)(a - graph->blocks)) ==
               graph_given_size(graph, (uint32_t)(b - graph->blocks));
}

/* An array's pointers mostly lead to blocks of one kind; a struct's do not. */
static bool looks_like_array(const struct graph *graph, const struct edge *edges, size_t count)
{
    if (count < FEWEST_ELEMENTS || count > MOST_FIELDS)
        return count > MOST_FIELDS;
    size_t repeats = 0;
    for (size_t i = 1; i < count; i++) {
        const struct block *a = &graph->blocks[edges[i - 1].target];
        const struct block *b = &graph->blocks[edges[i].target];
        repeats += (a->type && a->type == b->type) || are_alike(graph, a, b);
    }
    return repeats * 4 >= (count - 1) * 3;
}

static struct step_target describe_target(struct graph *graph, uint32_t target, uint32_t field)
{
    const struct block *block = &graph->blocks[target];
    struct step_target found = {.size = graph_given_size(graph, target)};
    if (block->type == graph->text_type)
        return found;
    if (field + 8 <= block->size) {
        uint64_t link = cursor_word(&graph->cursor, block->address + field);
        found.same_field_links = !link || image_find(graph->cursor.image, link);
    }
    for (uint64_t at = 0; at + 8 <= block->size && at < NODE_LINK_WORDS * 8; at += 8) {
        const struct block *other =
            census_find(graph->census, cursor_word(&graph->cursor, block->address + at));
        found.links_to_alike |= other && other != block && are_alike(graph, block, other);
    }
    return found;
}

/* The dominators of a block with `holder`, if the only path to it came from `from`. */
static uint32_t dominators_through(const struct graph *graph, uint32_t from, uint32_t dominators,
                                   uint32_t holder)
{
    const struct holder *target = &graph->holders.list[holder];
    if (from != holder && from != target->parent)
        dominators &= holders_shared_depths(&graph->holders, from, holder);
    return dominators | 1u << target->depth;
}

/* Takes another path to a reached block into account. Returns whether that changed anything. */
static bool add_path(struct graph *graph, uint32_t from, uint32_t dominators, struct node *node)
{
    /* The one bit left is that of its own holder. */
    if (!(node->dominators & (node->dominators - 1u)))
        return false;
    dominators = node->dominators & dominators_through(graph, from, dominators, node->owner);
    if (dominators == node->dominators)
        return false;
    node->dominators = dominators & ALL_DEPTHS;
    return true;
}

static void reach(struct graph *graph, const struct source *source, const struct edge *edge)
{
    const struct block *block = &graph->blocks[edge->target];
    struct step step = {
        .from = source->holder,
        .field = source->field == FIELD_BY_OFFSET ? (uint32_t)(edge->source - source->base)
                                                  : source->field,
        .type = class_of(graph, block),
        .alike = source->block && are_alike(graph, source->block, block),
    };
    uint32_t holder = holders_follow(&graph->holders, step);
    if (!holder)
        holder = holders_add_step(&graph->holders, step,
                                  describe_target(graph, edge->target, step.field));
    graph->nodes[edge->target] = (struct node){
        .owner = holder,
        .dominators =
            dominators_through(graph, source->holder, source->dominators, holder) & ALL_DEPTHS,
        .state = NODE_REACHED,
    };
    graph->queue[graph->queue_tail++] = edge->target;
}

static void follow(struct graph *graph, const struct source *source, const struct edge *edges,
                   size_t count)
{
    unsigned links = 0;
    for (const struct edge *edge = edges; edge < edges + count; edge++) {
        struct node *node = &graph->nodes[edge->target];
        if (node->state == NODE_UNSEEN) {
            reach(graph, source, edge);
            links += node->owner == source->holder;
        } else if (!source->passing && add_path(graph, source->holder, source->dominators, node)) {
            node->passed_on = false;
        }
    }
    struct holder *holder = &graph->holders.list[source->holder];
    holder->linked += links;
    holder->forks += links > 1;
}

void mark_from_root(struct graph *graph, const struct root *root, const struct edge *edges,
                    size_t count)
{
    struct source source = {
        .holder = root->holder,
        .dominators = 1,
        .base = root->base,
        .field = root->field,
        .passing = root->passing,
    };
    if (root->field == FIELD_BY_OFFSET && count &&
        (edges[count - 1].source - root->base >= FIELD_REGISTER ||
         looks_like_array(graph, edges, count)))
        source.field = FIELD_ELEMENT;
    follow(graph, &source, edges, count);
}

static void follow_block(struct graph *graph, const struct edge *edges, size_t count)
{
    const struct block *block = &graph->blocks[edges->from];
    const struct node *node = &graph->nodes[edges->from];
    struct source source = {
        .holder = node->owner,
        .dominators = node->dominators,
        .block = block,
        .base = block->address,
        .field = FIELD_BY_OFFSET,
    };
    /* A node with many children of its own kind, as in a trie, is no array of something else. */
    if (block->size > EDGES_PIECE ||
        (!class_of(graph, block) && looks_like_array(graph, edges, count) &&
         !are_alike(graph, block, &graph->blocks[edges->target]))) {
        source.field = FIELD_ELEMENT;
        graph->holders.list[source.holder].has_arrays = true;
    }
    follow(graph, &source, edges, count);
}

static void follow_batch(struct graph *graph, struct edges *edges)
{
    edges_resolve(graph, edges);
    for (size_t first = 0, next = 0; first < edges->count; first = next) {
        while (next < edges->count && edges->items[next].from == edges->items[first].from)
            next++;
        follow_block(graph, edges->items + first, next - first);
    }
    edges->count = 0;
}

static void prefetch_queue(struct graph *graph)
{
    uint32_t waiting = graph->queue_tail - graph->queue_head;
    if (waiting > 2 * LOOK_AHEAD) {
        uint32_t later = graph->queue[graph->queue_head + 2 * LOOK_AHEAD];
        __builtin_prefetch(&graph->blocks[later]);
        __builtin_prefetch(&graph->nodes[later]);
    }
    if (waiting > LOOK_AHEAD) {
        const struct block *soon = &graph->blocks[graph->queue[graph->queue_head + LOOK_AHEAD]];
        const char *bytes = cursor_at(&graph->cursor, soon->address);
        if (bytes) {
            __builtin_prefetch(bytes);
            __builtin_prefetch(bytes + (soon->size < 64 ? soon->size - 1 : 63));
        }
    }
}

void mark_spread(struct graph *graph)
{
    if (graph->queue_head == graph->queue_tail)
        return;
    AUTO_FREE struct edges *edges = xrealloc(NULL, sizeof *edges);
    edges->count = 0;
    while (graph->queue_head < graph->queue_tail) {
        for (int taken = 0; taken < BATCH && graph->queue_head < graph->queue_tail; taken++) {
            prefetch_queue(graph);
            uint32_t number = graph->queue[graph->queue_head++];
            const struct block *block = &graph->blocks[number];
            graph->nodes[number].passed_on = true;
            for (uint64_t at = block->address, end = at + block->size; at < end;) {
                if (!edges_have_room(edges))
                    follow_batch(graph, edges);
                at = edges_gather(graph, edges, number, at, end);
            }
        }
        follow_batch(graph, edges);
    }
}

static void pass_on(struct graph *graph, uint32_t from, uint32_t target)
{
    struct node *node = &graph->nodes[target];
    if (add_path(graph, graph->nodes[from].owner, graph->nodes[from].dominators, node) &&
        node->passed_on) {
        node->passed_on = false;
        graph->queue[graph->queue_tail++] = target;
    }
}

/* Bits are only ever cleared, so a block is read again at most once for each depth. */
void mark_settle(struct graph *graph)
{
    AUTO_FREE struct edges *edges = xrealloc(NULL, sizeof *edges);
    graph->queue_head = graph->queue_tail = 0;
    for (uint32_t number = 0; number < graph->count; number++) {
        if (graph->nodes[number].state == NODE_REACHED && !graph->nodes[number].passed_on)
            graph->queue[graph->queue_tail++] = number;
        while (graph->queue_tail) {
            uint32_t block = graph->queue[--graph->queue_tail];
            graph->nodes[block].passed_on = true;
            edges_visit(graph, edges, block, pass_on);
        }
    }
}
