/*
 * The memory that one traced process shares with the recorder. Its writers are the probes, or the
 * holder on a trapped thread's behalf. A probed target can scribble on all of it, so whoever takes
 * an index from here masks it. Freestanding.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tracer/protocol/event.h"

enum {
    CHANNEL_MOST_SLOTS = 1 << 18,
    CHANNEL_RULES = 1 << 19,
    CHANNEL_RULE_PROBES = 8,
    CHANNEL_KNOWN_STACKS = 1 << 22,
    CHANNEL_FIRST_MASK = 4095, /* both tables start small, since a target's RSS includes them */
    CHANNEL_FILTER_SIZE = 1 << 16,
    CHANNEL_FILTER_SHIFT = 8, /* neighbours share a counter, so the filter takes little cache */
    CHANNEL_MOST_DEPTH = 10000,
    CHANNEL_PATIENCE_MS = 3000, /* how long a target waits for a recorder that makes no progress */
    CHANNEL_LONG_PATIENCE_MS = 30000, /* while the recorder has whole programs to read */
};

#define CHANNEL_CLOSED 0x40000000u /* FUTEX_OWNER_DIED */

/* How to get from a return address to the caller's frame. */
enum rule_type {
    RULE_UNKNOWN,
    RULE_SP,       /* the frame ends at sp + offset */
    RULE_FP,       /* at fp + offset */
    RULE_FP_DEREF, /* at the address stored at fp + offset: a realigned stack */
    RULE_PROBE,    /* as RULE_SP, but the frame is ours and is not shown */
    RULE_SIGNAL,
    RULE_OUTERMOST,
    RULE_NOT_CODE,
    RULE_COMPLEX, /* only the recorder can tell */
};

union rule {
    struct {
        int32_t offset;
        int16_t saved_fp; /* from the frame's end, or 0 if fp is unchanged */
        uint16_t type;
    };
    uint64_t word;
};

struct rule_entry {
    uint64_t pc;
    union rule rule;
};

/* The recorder gave up waiting for a slot's writer in lap `after`, so later laps skip that slot. */
union retirement {
    struct {
        uint32_t after, until;
    };
    uint64_t word;
};

#define OWN_LINE __attribute__((aligned(128)))

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each side writes its own lines */
struct channel {
    /* Seldom written. */
    uint32_t owner;   /* a robust futex: the kernel sets CHANNEL_CLOSED when the recorder dies */
    uint32_t stalled; /* the recorder was too slow, and events are now only counted as lost */
    uint32_t rule_mask, known_mask;
    uint32_t any_retired;
    uint32_t installing;   /* a futex: a new library's hooks are on their way */
    uint32_t long_timeout; /* its program has not begun to run, and nothing else waits */
    uint64_t seed; /* of stack hashes; changes when an address may come to mean other code */

    OWN_LINE uint64_t head;     /* slots handed out */
    OWN_LINE uint64_t tail;     /* slots read */
    OWN_LINE uint32_t doorbell; /* a futex that wakes the recorder */
    uint32_t asleep;            /* it needs waking */
    uint32_t progress;          /* a futex that wakes the writers */
    uint32_t waiting;           /* they need waking */
    uint64_t lost;

    /* Counts the sampled live blocks by their address, so most frees need no event. */
    OWN_LINE uint8_t filter[CHANNEL_FILTER_SIZE];
    union retirement retired[CHANNEL_MOST_SLOTS];
    struct rule_entry rules[CHANNEL_RULES + CHANNEL_RULE_PROBES];
    uint64_t known_stacks[CHANNEL_KNOWN_STACKS]; /* hashes whose frames have been sent */
    OWN_LINE struct event slots[CHANNEL_MOST_SLOTS];
};

/* A channel, with the facts about it that are not taken from the shared memory. */
struct channel_view {
    struct channel *shared;
    uint32_t slot_bits;
    uint32_t depth; /* frames in a stack */
};

#define SHARED_LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define SHARED_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define SHARED_ADD(place, value) __atomic_fetch_add(&(place), value, __ATOMIC_SEQ_CST)

static inline uint64_t channel_slot_count(const struct channel_view *view)
{
    return UINT64_C(1) << view->slot_bits;
}

static inline size_t channel_index(const struct channel_view *view, uint64_t position)
{
    return position & (channel_slot_count(view) - 1);
}

/* Counts from 1, so that a slot never written belongs to no lap. */
static inline uint32_t channel_lap(const struct channel_view *view, uint64_t position)
{
    return (uint32_t)(position >> view->slot_bits) + 1;
}

static inline bool channel_skips(const struct channel_view *view, uint64_t position)
{
    if (__builtin_expect(!SHARED_LOAD(view->shared->any_retired), 1))
        return false;
    union retirement slot = {
        .word = SHARED_LOAD(view->shared->retired[channel_index(view, position)].word)};
    return slot.after < channel_lap(view, position) && channel_lap(view, position) <= slot.until;
}

/* No call is shorter than two bytes, and without the lowest bit the lookup needs no shift. */
static inline struct rule_entry *channel_first_rule(const struct rule_entry *rules, uint32_t mask,
                                                    uint64_t pc)
{
    return (struct rule_entry *)((uintptr_t)rules +
                                 (pc & (uint64_t)mask * 2) * (sizeof *rules / 2));
}

static inline bool channel_is_closed(const struct channel *shared)
{
    return SHARED_LOAD(shared->owner) & CHANNEL_CLOSED;
}

static inline int channel_patience_ms(const struct channel *shared)
{
    return SHARED_LOAD(shared->long_timeout) ? CHANNEL_LONG_PATIENCE_MS : CHANNEL_PATIENCE_MS;
}

static inline uint8_t *channel_filter(struct channel *shared, uint64_t address)
{
    return &shared->filter[address >> CHANNEL_FILTER_SHIFT & (CHANNEL_FILTER_SIZE - 1)];
}

/* A counter that has reached its top stays there. */
static inline void channel_filter_add(struct channel *shared, uint64_t address, int change)
{
    uint8_t *counter = channel_filter(shared, address), old = SHARED_LOAD(*counter);
    while (old != UINT8_MAX && old + change >= 0 &&
           !__atomic_compare_exchange_n(counter, &old, (uint8_t)(old + change), true,
                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
    }
}
