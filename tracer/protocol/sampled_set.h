/*
 * The sampled blocks that are live, so that no other block's free needs an event. Freestanding.
 *
 *   a stub:     filter[address / 512] == 0? -- yes, nearly always --> go on to free
 *                        | no
 *   the probe:  is it in tier 0's bucket?   -- no, but some have spilled --> tier 1 --> tier 2
 *                        | yes
 *               take it out, and send the free
 *
 * The filter counts the set's blocks by their address. A finer one would miss the CPU's caches more
 * often, and a coarser one would send more frees to the probe. Each tier is larger than the last,
 * so a few samples touch few pages. A block that finds all three of its buckets full is only
 * counted, and from then on every free that reaches its last bucket is sent.
 */
#pragma once

#include "common/kind.h"
#include "tracer/protocol/channel.h"

/* An entry is a hash of the block's address and kind, above the low bits of a ring position. */
enum { SAMPLED_STAMP_BITS = 16 };

static inline uint64_t sampled_key(enum kind kind, uint64_t address)
{
    return channel_mix(channel_mix(0, address), kind + 1) >> SAMPLED_STAMP_BITS | 1;
}

static inline struct sampled_bucket *sampled_bucket(const struct sampled_set *set, uint64_t key,
                                                    int tier)
{
    return &set->tiers[tier][key >> 1 & set->masks[tier]];
}

static inline uint8_t *sampled_filter(const struct sampled_set *set, uint64_t address)
{
    return &set->filter[address >> PROBE_FILTER_SHIFT & (PROBE_FILTER_SIZE - 1)];
}

/* A counter that has reached its top stays there. */
static inline void sampled_filter_add(const struct sampled_set *set, uint64_t address, int change)
{
    uint8_t *counter = sampled_filter(set, address), old = SHARED_LOAD(*counter);
    while (old != UINT8_MAX && old + change >= 0 &&
           !SHARED_REPLACE(*counter, old, (uint8_t)(old + change))) {
    }
}

struct sampled_place {
    uint64_t *entry; /* NULL if the block has none */
    uint64_t value;  /* that the entry had */
    int tier;        /* SAMPLED_TIERS if the block may be one of those that found no room */
};

static inline struct sampled_place sampled_find(const struct sampled_set *set, uint64_t key)
{
    for (int tier = 0; tier < SAMPLED_TIERS; tier++) {
        struct sampled_bucket *bucket = sampled_bucket(set, key, tier);
        for (int way = 0; way < SAMPLED_WAYS; way++) {
            uint64_t value = SHARED_LOAD(bucket->entries[way]);
            if (value >> SAMPLED_STAMP_BITS == key)
                return (struct sampled_place){&bucket->entries[way], value, tier};
        }
        if (!SHARED_LOAD(bucket->spilled))
            return (struct sampled_place){.tier = tier};
    }
    return (struct sampled_place){.tier = SAMPLED_TIERS};
}

static inline bool sampled_may_have(const struct sampled_set *set, enum kind kind, uint64_t address)
{
    if (!SHARED_LOAD(*sampled_filter(set, address)))
        return false;
    struct sampled_place place = sampled_find(set, sampled_key(kind, address));
    return place.entry || place.tier == SAMPLED_TIERS;
}

/* After the block's event has been sent, and before the block is handed to the program. */
SELDOM void sampled_add(const struct channel_view *view, enum kind kind, uint64_t address)
{
    const struct sampled_set *set = &view->sampled;
    uint64_t key = sampled_key(kind, address);
    uint64_t value = key << SAMPLED_STAMP_BITS | (uint16_t)(SHARED_LOAD(view->shared->head) - 1);
    /* The last block at this address may have ended with its arena, and not by a free. */
    struct sampled_place old = sampled_find(set, key);
    if (old.entry && SHARED_REPLACE(*old.entry, old.value, value))
        return;
    sampled_filter_add(set, address, 1);
    for (int tier = 0; tier < SAMPLED_TIERS; tier++) {
        struct sampled_bucket *bucket = sampled_bucket(set, key, tier);
        for (int way = 0; way < SAMPLED_WAYS; way++) {
            uint64_t empty = 0;
            if (!SHARED_LOAD(bucket->entries[way]) &&
                SHARED_REPLACE(bucket->entries[way], empty, value))
                return;
        }
        SHARED_ADD(bucket->spilled, 1);
    }
}

static inline void sampled_erase(const struct sampled_set *set, uint64_t address,
                                 struct sampled_place place)
{
    uint64_t key = place.value >> SAMPLED_STAMP_BITS;
    if (!SHARED_REPLACE(*place.entry, place.value, 0))
        return;
    for (int tier = 0; tier < place.tier; tier++)
        SHARED_ADD(sampled_bucket(set, key, tier)->spilled, UINT64_MAX);
    sampled_filter_add(set, address, -1);
}

/* Before the block is freed. Returns whether that needs an event. */
static inline bool sampled_take(const struct sampled_set *set, enum kind kind, uint64_t address)
{
    struct sampled_place place = sampled_find(set, sampled_key(kind, address));
    if (place.entry)
        sampled_erase(set, address, place);
    return place.entry || place.tier == SAMPLED_TIERS;
}

/*
 * For the recorder, when the event at `position` has ended a block. The address may have been
 * sampled again by now, and an entry that is stamped with that position or a later one stays.
 */
static inline void sampled_forget(const struct channel_view *view, enum kind kind, uint64_t address,
                                  uint64_t position)
{
    struct sampled_place place = sampled_find(&view->sampled, sampled_key(kind, address));
    if (place.entry &&
        (uint16_t)(place.value - position) >= SHARED_LOAD(view->shared->head) - position)
        sampled_erase(&view->sampled, address, place);
}
