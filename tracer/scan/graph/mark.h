/*
 * Marks what the roots reach, breadth first, and gives each block the holder of the first path to
 * it. It also finds which of a block's holders all paths to it pass, for their retained bytes.
 */
#pragma once

#include "tracer/scan/graph/edges.h"

/* For a root's `field`: the offset of each pointer, or FIELD_ELEMENT if they look like an array. */
#define FIELD_BY_OFFSET UINT32_MAX

struct root {
    uint32_t holder;
    uint32_t field; /* of all its pointers */
    uint64_t base;  /* what offsets count from */
    /*
     * Frames and registers are full of stale and short-lived pointers. These keep blocks from being
     * lost, but do not count against the retained bytes of a holder that was found before.
     */
    bool passing;
};

/* Follows resolved edges from a root. */
void mark_from_root(struct graph *graph, const struct root *root, const struct edge *edges,
                    size_t count);

/* Marks everything that the blocks marked so far lead to. */
void mark_spread(struct graph *graph);

/* After the last root: makes every block's `dominators` final. */
void mark_settle(struct graph *graph);
