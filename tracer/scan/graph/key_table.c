#include "tracer/scan/graph/key_table.h"

#include <stdlib.h>

#include "common/memory.h"

static void grow(struct key_table *table)
{
    struct key_table old = *table;
    table->capacity = old.capacity ? old.capacity * 2 : 64;
    table->entries = xcalloc(table->capacity, sizeof *table->entries);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].value)
            *key_table_entry(table, old.entries[i].first, old.entries[i].second) = old.entries[i];
    free(old.entries);
}

void key_table_put(struct key_table *table, uint64_t first, uint64_t second, uint64_t value)
{
    if (table->count * 2 >= table->capacity)
        grow(table);
    struct key_entry *entry = key_table_entry(table, first, second);
    table->count += !entry->value;
    *entry = (struct key_entry){first, second, value};
}

void key_table_destroy(struct key_table *table)
{
    free(table->entries);
    *table = (struct key_table){0};
}
