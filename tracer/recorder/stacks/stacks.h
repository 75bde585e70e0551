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
    struct hash_table locations, python_locations;
    struct recent_node *recent; /* an stb_ds array of the nodes since stacks_keep_only, in order */
    struct hash_table branches; /* the older nodes, and those that do not follow their parent */
    size_t older_count;
    uint32_t last_older_id;
    uint32_t module_count, location_count;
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

size_t stacks_count_nodes(const struct stacks *stacks);

/* An stb_ds array, in no order, that the caller frees. */
struct stacks_entry *stacks_list_nodes(const struct stacks *stacks);

/* Forgets all other nodes. Their ids are not used again. */
void stacks_keep_only(struct stacks *stacks, const struct stacks_entry *nodes, size_t count);

void stacks_destroy(struct stacks *stacks);
