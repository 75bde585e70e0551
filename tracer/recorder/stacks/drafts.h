/*
 * With --python, the C stacks that the engines send are only drafts: a tree like that of the
 * trace's nodes, but kept in memory, from which each is read back to have Python frames put in.
 */
#pragma once

#include "tracer/recorder/ledger/hash_table.h"

struct draft {
    uint64_t pc;
    uint32_t location;
    int32_t parent; /* an id, or an enum stack_root */
};

/* Starts zeroed. Ids count from 1. */
struct drafts {
    struct draft *all; /* an stb_ds array */
    struct hash_table ids;
};

/* As stacks_node. */
uint32_t drafts_node(struct drafts *drafts, int64_t parent, uint32_t location, uint64_t pc);

/* Valid until the next drafts_node; NULL if `id` is a root, or was never given out. */
const struct draft *drafts_get(const struct drafts *drafts, int64_t id);

void drafts_destroy(struct drafts *drafts);
