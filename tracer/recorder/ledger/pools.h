/*
 * Which live blocks belong to which pool: a heap or arena that can be freed all at once. A pool is
 * known by a number that is not 0, and exists from its first block on. A zeroed set is empty.
 */
#pragma once

#include "tracer/recorder/ledger/hash_table.h"

struct pools {
    struct hash_table by_name; /* a pool's own number, or any of its handles */
    struct hash_table members; /* by address */
};

/* The block must be in no pool yet. */
void pools_add(struct pools *pools, uint64_t name, uint64_t address);

void pools_remove(struct pools *pools, uint64_t address);

/* The number of the block's pool, or 0. */
uint64_t pools_of(struct pools *pools, uint64_t address);

/* From now on `handle` names the pool too. */
void pools_add_handle(struct pools *pools, uint64_t name, uint64_t handle);

/* Whether both name one pool. */
bool pools_are_same(struct pools *pools, uint64_t a, uint64_t b);

/* Some block of the pool, or 0 if it has none. */
uint64_t pools_any_member(struct pools *pools, uint64_t name);

/* Forgets a pool that has no blocks left, and its handles. */
void pools_forget(struct pools *pools, uint64_t name);

void pools_destroy(struct pools *pools);
