/*
 * The memory that one traced process shares with the recorder. Its writers are the probes, or the
 * holder on a trapped thread's behalf. A probed target can scribble on all of it, so whoever takes
 * an index from here masks it. Freestanding.
 *
 * Events go through a ring of slots. Positions count up for ever: position P is in slot P % slots,
 * in lap P / slots + 1. A writer takes the position `head` with one atomic add, fills the slot, and
 * stores the lap in it last. So a slot that shows the right lap is whole, and none is ever cleared.
 *
 *                     tail                         head
 *                      v                            v
 *   position    ... 7  8     9     10    11    12   13    14    15       with 8 slots: lap 2
 *   lap in slot      | 2   | 2   | 1   | 2   | 2   | 1   | 1   | 1   |
 *                      whole whole HOLE  whole whole  free
 *
 * A hole is a position whose writer has been descheduled, interrupted or killed before it stored
 * the lap. That writer's call has not returned, so no later event can depend on its event, and the
 * reader may pass the hole. But the writer can wake at any time and fill the slot, so the reader
 * retires the slot: in later laps a writer that is handed it takes another position, and the reader
 * skips it. Before each later event the reader looks at the holes again, so that whatever follows a
 * filled one stays behind it. Once the hole is read, the retirement ends after the next lap.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tracer/arch/arch.h"
#include "tracer/protocol/event.h"
#include "tracer/protocol/header.h"
#include "tracer/protocol/last_walks.h"
#include "tracer/protocol/python.h"
#include "tracer/protocol/rule.h"

enum {
    CHANNEL_RULE_PROBES = 8,
    CHANNEL_REQUESTS = 64,
    CHANNEL_FIRST_MASK = 4095, /* both tables start small, since a target's RSS includes them */
    CHANNEL_MOST_DEPTH = 10000,
    CHANNEL_PATIENCE_MS = 3000, /* how long a target waits for a recorder that makes no progress */
    CHANNEL_LONG_PATIENCE_MS = 30000,  /* while the recorder has whole programs to read */
    CHANNEL_UNATTENDED_ROOM_MS = 5,    /* in place of both, for room in the ring... */
    CHANNEL_UNATTENDED_ANSWER_MS = 50, /* ...and for an answer */
};

#define CHANNEL_CLOSED 0x40000000u /* FUTEX_OWNER_DIED */

/* The recorder gave up waiting for a slot's writer in lap `after`, so later laps skip that slot. */
union retirement {
    struct {
        uint32_t after, until;
    };
    uint64_t word;
};

/* What writers have made of a recorder that kept them waiting. */
enum stall {
    STALL_NONE,
    STALL_PASSING, /* until it has caught up they wait for nothing, and drop what does not fit */
    STALL_FINAL,   /* they drop everything, and the holder lets the target go */
};

/* Each comment says what the answer is, if it is more than 1 for done. */
enum request_type {
    REQUEST_STACK,         /* unwind `cpu`, and publish its rules: a hash for the stack */
    REQUEST_RULES,         /* only publish the rules of its innermost frames */
    REQUEST_LIBRARIES,     /* look for new ones, after reading all events so far */
    REQUEST_PYTHON_CODE,   /* publish an id for the code object at `address` */
    REQUEST_PYTHON_TABLES, /* the tables of Python's allocator have been reset */
};

struct request {
    uint32_t type;
    uint64_t address;
    struct cpu_state cpu; /* at the entry of a function */
};

/* See request.h. */
struct request_slot {
    uint32_t busy, ticket, answered;
    uint64_t answer;
    struct request request;
} __attribute__((aligned(64)));

enum { SAMPLED_WAYS = 7, SAMPLED_TIERS = 3 };

struct sampled_bucket {
    uint64_t entries[SAMPLED_WAYS];
    uint64_t spilled; /* how many of its blocks are in later tiers */
};

/* See sampled_set.h. */
struct sampled_set {
    uint8_t *filter; /* of PROBE_FILTER_SIZE counters */
    struct sampled_bucket *tiers[SAMPLED_TIERS];
    uint32_t masks[SAMPLED_TIERS]; /* one less than the number of buckets in each */
};

#define OWN_LINE __attribute__((aligned(128)))

/* The part of a channel that has a fixed size. The tables of a channel_view follow it. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each side writes its own lines */
struct channel {
    struct probe_header header; /* zero under the breakpoint engine */

    /* Seldom written. */
    uint32_t owner;   /* a robust futex: the kernel sets CHANNEL_CLOSED when the recorder dies */
    uint32_t stalled; /* an enum stall */
    uint32_t crowded; /* the ring may be nearly full, or `stalled` is set: look before writing */
    uint32_t sample_scale; /* for the gaps that are drawn from now on; see sample_interval */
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
    uint64_t sampling_ticks; /* spent in the probe */

    OWN_LINE uint64_t asked; /* a bit for each request that the recorder has yet to see */
    struct request_slot requests[CHANNEL_REQUESTS];

    OWN_LINE struct python_channel python;
};

/* A channel, with the facts about it that are not taken from the shared memory; see map.h. */
struct channel_view {
    struct channel *shared;
    struct event *slots;
    struct rule_entry *rules; /* with CHANNEL_RULE_PROBES more than the mask says */
    uint64_t *known_stacks;   /* hashes whose frames have been sent */
    struct last_walks *walks; /* the engine's own; NULL in the recorder */
    uint32_t slot_bits;
    uint32_t most_rule_mask, most_known_mask; /* that those in `shared` can grow to */
    uint32_t depth;                           /* frames in a stack */
    uint32_t walk_mask;                       /* one less than the number of last walks */
    bool python;                              /* stacks are to have Python frames */
    bool unattended;                          /* a stall is STALL_PASSING, and comes much sooner */
    bool charged_to_us;                       /* see channel_charge */
    union retirement *retired;                /* one for each slot */
    struct sampled_set sampled;               /* all zero without sampling */
    size_t size;                              /* of it all, in whole pages */
};

#define SELDOM static __attribute__((noinline, cold, unused))
#define HOT static inline __attribute__((always_inline))

#define SHARED_LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define SHARED_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define SHARED_ADD(place, value) __atomic_fetch_add(&(place), value, __ATOMIC_SEQ_CST)
/* If `place` does not hold `old`, sets `old` to what it does hold, and is false. */
#define SHARED_REPLACE(place, old, value)                                                          \
    __atomic_compare_exchange_n(&(place), &(old), value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

/* The hash function of the tables that both sides look into. */
static inline uint64_t channel_mix(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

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
    union retirement slot = {.word =
                                 SHARED_LOAD(view->retired[channel_index(view, position)].word)};
    return slot.after < channel_lap(view, position) && channel_lap(view, position) <= slot.until;
}

/* No call is shorter than two bytes, and without the lowest bit the lookup needs no shift. */
static inline struct rule_entry *channel_first_rule(const struct rule_entry *rules, uint32_t mask,
                                                    uint64_t pc)
{
    return (struct rule_entry *)((uintptr_t)rules +
                                 (pc & (uint64_t)mask * 2) * (sizeof *rules / 2));
}

/* A pair of entries. */
static inline uint64_t *channel_known_stacks(const struct channel_view *view, uint64_t hash)
{
    return &view->known_stacks[hash & SHARED_LOAD(view->shared->known_mask) &
                               (view->most_known_mask - 1)];
}

/* Whether the recorder has been sent the frames of this hash. */
static inline bool channel_knows_stack(const struct channel_view *view, uint64_t hash)
{
    const uint64_t *known = channel_known_stacks(view, hash);
    return hash != STACK_NONE && (SHARED_LOAD(known[0]) == hash || SHARED_LOAD(known[1]) == hash);
}

static inline void channel_remember_stack(const struct channel_view *view, uint64_t hash)
{
    uint64_t *known = channel_known_stacks(view, hash);
    SHARED_STORE(known[1], SHARED_LOAD(known[0]));
    SHARED_STORE(known[0], hash);
}

static inline bool channel_is_closed(const struct channel *shared)
{
    return SHARED_LOAD(shared->owner) & CHANNEL_CLOSED;
}

static inline int channel_patience_ms(const struct channel *shared)
{
    return SHARED_LOAD(shared->long_timeout) ? CHANNEL_LONG_PATIENCE_MS : CHANNEL_PATIENCE_MS;
}
