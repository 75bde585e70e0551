/* A hash table from two words to a number, for lookups that are made once for every block. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct key_entry {
    uint64_t first, second;
    uint64_t value; /* 0 if the entry is free */
};

/* Begin with `{0}`. */
struct key_table {
    struct key_entry *entries;
    size_t capacity, count;
};

static inline struct key_entry *key_table_entry(const struct key_table *table, uint64_t first,
                                                uint64_t second)
{
    uint64_t hash = (first * UINT64_C(0x9e3779b97f4a7c15) + second) * UINT64_C(0xbf58476d1ce4e5b9);
    for (size_t at = hash >> 32;; at++) {
        struct key_entry *entry = &table->entries[at & (table->capacity - 1)];
        if (!entry->value || (entry->first == first && entry->second == second))
            return entry;
    }
}

/* The key's value, or 0. */
static inline uint64_t key_table_get(const struct key_table *table, uint64_t first, uint64_t second)
{
    return table->count ? key_table_entry(table, first, second)->value : 0;
}

/* `value` is not 0. */
void key_table_put(struct key_table *table, uint64_t first, uint64_t second, uint64_t value);

void key_table_destroy(struct key_table *table);
