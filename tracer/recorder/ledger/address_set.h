/*
 * A set of addresses that can be searched by range. It is a tree in which each node has a bit for
 * each of 64 parts of its span, and is found by hash. So adding mostly takes one or two lookups,
 * and so does a search of a small range that holds nothing. A zeroed set is empty.
 */
#pragma once

#include "tracer/recorder/ledger/hash_table.h"

struct address_set {
    struct hash_table nodes;
};

void address_set_add(struct address_set *set, uint64_t address);
void address_set_remove(struct address_set *set, uint64_t address);

/* The least member from `start` on, or `end` if there is none before that. */
uint64_t address_set_next(struct address_set *set, uint64_t start, uint64_t end);

void address_set_clear(struct address_set *set);
