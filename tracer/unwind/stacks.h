/* Stores each location and each stack of a trace once. Ids count from 1. */
#pragma once

#include "db/schema.h"
#include "tracer/ledger/hash_table.h"
#include "tracer/unwind/namer.h"

/* Starts zeroed, but for the first two. */
struct stacks {
    struct writer *writer;
    struct namer *namer;
    struct hash_table locations, nodes;
    uint32_t module_count, location_count, node_count;
};

uint32_t stacks_location(struct stacks *stacks, struct binary *binary, uint64_t offset);

/* A new location, for code in no file. */
uint32_t stacks_jit_location(struct stacks *stacks, struct jit_names *jit, uint64_t address);

/* `locations` has the innermost first. Returns 0 for a stack with no frames. */
uint32_t stacks_add(struct stacks *stacks, const uint32_t *locations, size_t count,
                    enum stack_root root);

void stacks_destroy(struct stacks *stacks);
