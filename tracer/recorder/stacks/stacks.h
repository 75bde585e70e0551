/* Stores each location and each stack of a trace once. Ids count from 1. */
#pragma once

#include "db/schema.h"
#include "tracer/recorder/ledger/hash_table.h"
#include "tracer/recorder/stacks/namer.h"

/* A location or a node. The key of a node has its parent above, and its location below. */
struct stacks_entry {
    uint64_t key;
    uint32_t id;
    bool is_stack; /* a node that some stack ends at */
};

/* Starts zeroed, but for the first two. */
struct stacks {
    struct writer *writer;
    struct namer *namer;
    struct hash_table locations, python_locations, nodes;
    uint32_t module_count, location_count, node_count;
};

uint32_t stacks_location(struct stacks *stacks, struct binary *binary, uint64_t offset);

/* A new location, for code in no file. */
uint32_t stacks_jit_location(struct stacks *stacks, struct jit_code *jit, uint64_t address);

/* The location of a line of Python, whose module is its interpreter. */
uint32_t stacks_python_location(struct stacks *stacks, struct binary *interpreter,
                                const struct source_frame *place);

/* The node for a frame that `parent`, a node or a stack_root, has called. */
uint32_t stacks_node(struct stacks *stacks, int64_t parent, uint32_t location);

/* As stacks_node, for the innermost frame. The result is the stack's id. */
uint32_t stacks_add(struct stacks *stacks, int64_t parent, uint32_t location, enum stack_root root);

void stacks_destroy(struct stacks *stacks);
