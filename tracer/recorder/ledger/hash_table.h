/*
 * The hash table of the hot path. An entry is any struct that begins with a nonzero 64-bit key, and
 * every call is given its size. It grows a shard at a time, so its memory never doubles at once.
 * A zeroed table is empty. Adding or removing may move the other entries.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { HASH_SHARD_BITS = 4, HASH_SHARDS = 1 << HASH_SHARD_BITS };

struct hash_table {
    struct hash_shard {
        char *entries;
        size_t bytes;
        uint32_t count, room, most;
    } shards[HASH_SHARDS];
};

void hash_grow(struct hash_shard *shard, size_t size);
void hash_clear(struct hash_table *table);
size_t hash_count(const struct hash_table *table);

/* The entry after the one at `*cursor`, which starts at 0; or NULL. */
void *hash_next(const struct hash_table *table, size_t size, uint64_t *cursor);

#define HASH_INLINE static inline __attribute__((always_inline))

HASH_INLINE uint64_t hash_scramble(uint64_t key)
{
    key *= UINT64_C(0x9e3779b97f4a7c15);
    return (key ^ key >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

/* Only the upper half of the result is well mixed. Neighbouring keys come out evenly spaced. */
HASH_INLINE uint64_t hash_spread(uint64_t key)
{
    return (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15);
}

/* Adds bytes to a hash, for a key that stands for text. */
static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = hash_scramble(hash + ((const uint8_t *)bytes)[i] + 1);
    return hash;
}

HASH_INLINE struct hash_shard *hash_shard_of(struct hash_table *table, uint64_t key)
{
    return &table->shards[hash_spread(key) >> (64 - HASH_SHARD_BITS)];
}

HASH_INLINE uint32_t hash_home(const struct hash_shard *shard, uint64_t key)
{
    return (uint32_t)((hash_spread(key) << HASH_SHARD_BITS >> 32) * shard->room >> 32);
}

HASH_INLINE uint64_t *hash_key_at(const struct hash_shard *shard, size_t size, uint32_t index)
{
    return (uint64_t *)(shard->entries + index * size);
}

/* The entry with this key, or else the empty one where it belongs. */
HASH_INLINE uint64_t *hash_place(const struct hash_shard *shard, size_t size, uint64_t key)
{
    for (uint32_t i = hash_home(shard, key);; i = i + 1 == shard->room ? 0 : i + 1) {
        uint64_t *entry = hash_key_at(shard, size, i);
        if (*entry == key || *entry == 0)
            return entry;
    }
}

HASH_INLINE void *hash_find(struct hash_table *table, size_t size, uint64_t key)
{
    const struct hash_shard *shard = hash_shard_of(table, key);
    uint64_t *entry = shard->room ? hash_place(shard, size, key) : NULL;
    return entry && *entry ? entry : NULL;
}

/* Finds the entry, or adds one that is zero but for its key. */
HASH_INLINE void *hash_get(struct hash_table *table, size_t size, uint64_t key)
{
    struct hash_shard *shard = hash_shard_of(table, key);
    if (__builtin_expect(shard->count >= shard->most, 0))
        hash_grow(shard, size);
    uint64_t *entry = hash_place(shard, size, key);
    shard->count += *entry == 0;
    *entry = key;
    return entry;
}

HASH_INLINE void hash_remove(struct hash_table *table, size_t size, void *entry)
{
    struct hash_shard *shard = hash_shard_of(table, *(uint64_t *)entry);
    uint32_t hole = (uint32_t)((size_t)((char *)entry - shard->entries) / size);
    for (uint32_t i = hole;;) {
        i = i + 1 == shard->room ? 0 : i + 1;
        uint64_t *next = hash_key_at(shard, size, i);
        if (*next == 0)
            break;
        /* The entry moves back into the hole, unless a search for it would start after the hole. */
        if (i - hash_home(shard, *next) >= i - hole) {
            memcpy(hash_key_at(shard, size, hole), next, size);
            hole = i;
        }
    }
    memset(hash_key_at(shard, size, hole), 0, size);
    shard->count--;
}

HASH_INLINE void hash_prefetch(struct hash_table *table, size_t size, uint64_t key)
{
    const struct hash_shard *shard = hash_shard_of(table, key);
    __builtin_prefetch((const void *)((uintptr_t)shard->entries + hash_home(shard, key) * size), 1);
}
