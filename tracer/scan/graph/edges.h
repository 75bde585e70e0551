/* Reads pointers to blocks out of the image, many at a time so that cache misses overlap. */
#pragma once

#include "tracer/scan/graph/graph.h"

struct edge {
    uint64_t source; /* the address of the pointer */
    uint64_t value;
    const struct index_page *page;
    uint32_t from;   /* the block that holds the pointer, or NO_BLOCK */
    uint32_t target; /* once resolved */
};

enum { EDGES_PIECE = 16384, EDGES_CAPACITY = 2 * EDGES_PIECE / 8 };

struct edges {
    size_t count;
    struct edge items[EDGES_CAPACITY];
};

static inline bool edges_have_room(const struct edges *edges)
{
    return edges->count + EDGES_PIECE / 8 <= EDGES_CAPACITY;
}

/*
 * Adds the words from `start` that may point to blocks, of up to EDGES_PIECE bytes before `end`.
 * There must be room. Returns where to go on, which is `end` when all is read.
 */
uint64_t edges_gather(struct graph *graph, struct edges *edges, uint32_t from, uint64_t start,
                      uint64_t end);

/* Adds one word, if it may point to a block. */
void edges_add(const struct graph *graph, struct edges *edges, uint64_t source, uint64_t value);

/* Finds the targets, and removes the words that have none or point into their own block. */
void edges_resolve(const struct graph *graph, struct edges *edges);

/* Calls `visit` with each other block that `block` points to. `edges` is scratch space. */
void edges_visit(struct graph *graph, struct edges *edges, uint32_t block,
                 void (*visit)(struct graph *graph, uint32_t from, uint32_t target));
