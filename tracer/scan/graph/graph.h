/*
 * The blocks of a census as a graph, whose edges are the words in them that point into others.
 * Edges are never stored: each pass reads them from the image again, so that the memory needed
 * depends only on the number of blocks.
 *
 *   types_name -> roots_mark -> mark_settle -> lost_classify -> groups_build
 */
#pragma once

#include "tracer/scan/allocators/census.h"
#include "tracer/scan/graph/holders.h"
#include "tracer/scan/image/cursor.h"

enum node_state { NODE_UNSEEN, NODE_REACHED, NODE_LOST, NODE_INDIRECT };

struct node {
    /* If reached, its holder; if indirect, the lost block that it hangs from; at last, its group.
     */
    uint32_t owner;
    /* A bit for each depth, set if every path to it found so far passes its holder's ancestor. */
    uint32_t dominators : HOLDER_DEPTHS;
    uint32_t state : 2;
    uint32_t passed_on : 1; /* the blocks that it points to know its `dominators` */
    uint32_t visited : 1;   /* by the search for lost blocks */
    uint32_t cycle : 1;     /* lost, and what hangs from it points back to it */
};

/* What a recording knows about a block. */
struct origin {
    uint32_t stack;
    uint32_t slack; /* the bytes that the allocator gave beyond the block's recorded size */
};

struct graph {
    struct census *census;
    const struct block *blocks;
    uint32_t count;
    struct node *nodes;     /* one for each block */
    struct origin *origins; /* one for each block, or NULL without a recording */
    uint32_t text_type;
    struct holders holders;
    struct image_cursor cursor;
    uint32_t *queue; /* room for every block, for the pass that is running */
    uint32_t queue_head, queue_tail;
};

/* The size that the allocator gave a block. */
static inline uint64_t graph_given_size(const struct graph *graph, uint32_t block)
{
    return graph->blocks[block].size + (graph->origins ? graph->origins[block].slack : 0);
}
