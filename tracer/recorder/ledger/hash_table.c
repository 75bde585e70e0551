#include "tracer/recorder/ledger/hash_table.h"

#include <stdlib.h>

#include "common/memory.h"

void hash_grow(struct hash_shard *shard, size_t size)
{
    struct hash_shard old = *shard;
    shard->room = old.room ? old.room + old.room / (old.room < 1 << 16 ? 2 : 4) : 16;
    /* A small shard is kept emptier, since it costs little and collisions mispredict. */
    shard->most = shard->room < 4096 ? shard->room / 2 : shard->room / 3 * 2;
    shard->entries = xcalloc(shard->room, size);
    for (uint32_t i = 0; i < old.room; i++) {
        const uint64_t *entry = hash_key_at(&old, size, i);
        if (*entry)
            memcpy(hash_place(shard, size, *entry), entry, size);
    }
    free(old.entries);
}

void hash_clear(struct hash_table *table)
{
    for (int i = 0; i < HASH_SHARDS; i++)
        free(table->shards[i].entries);
    *table = (struct hash_table){0};
}

size_t hash_count(const struct hash_table *table)
{
    size_t count = 0;
    for (int i = 0; i < HASH_SHARDS; i++)
        count += table->shards[i].count;
    return count;
}

void *hash_next(const struct hash_table *table, size_t size, uint64_t *cursor)
{
    for (; *cursor >> 32 < HASH_SHARDS; *cursor = (*cursor | UINT32_MAX) + 1) {
        const struct hash_shard *shard = &table->shards[*cursor >> 32];
        while ((uint32_t)*cursor < shard->room) {
            uint64_t *entry = hash_key_at(shard, size, (uint32_t)(*cursor)++);
            if (*entry)
                return entry;
        }
    }
    return NULL;
}
