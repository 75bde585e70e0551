#include "tracer/recorder/ledger/hash_table.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "common/memory.h"

enum { HUGE_PAGE = 2 << 20, FIRST_ROOM = 16 };

/* Searches land anywhere in a shard, so on small pages most of them would also miss the TLB. */
static char *new_entries(size_t bytes)
{
    char *entries = bytes >= HUGE_PAGE ? aligned_alloc(HUGE_PAGE, bytes) : NULL;
    if (!entries)
        return xcalloc(1, bytes);
    madvise(entries, bytes, MADV_HUGEPAGE);
    return memset(entries, 0, bytes);
}

/* Doubles, skips the last step below a huge page, and is thrifty once memory matters more. */
static size_t next_bytes(size_t bytes)
{
    if (bytes >= 4 * HUGE_PAGE)
        return (bytes + bytes / 4) / HUGE_PAGE * HUGE_PAGE;
    return bytes >= HUGE_PAGE / 4 && bytes < HUGE_PAGE ? HUGE_PAGE : bytes * 2;
}

void hash_grow(struct hash_shard *shard, size_t size)
{
    struct hash_shard old = *shard;
    shard->bytes = old.room ? next_bytes(old.bytes) : FIRST_ROOM * size;
    shard->room = (uint32_t)(shard->bytes / size);
    /* A small shard is kept emptier, since it costs little and collisions mispredict. */
    shard->most = shard->room < 4096 ? shard->room / 2 : shard->room / 3 * 2;
    shard->entries = new_entries(shard->bytes);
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
