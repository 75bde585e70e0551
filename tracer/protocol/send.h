/*
 * The writing end of a channel. One atomic add hands out a slot, which also puts the events of all
 * threads in one order. Safe to re-enter from a signal handler. Freestanding.
 */
#pragma once

#include <asm/unistd.h>
#include <linux/errno.h>
#include <linux/futex.h>

#include "tracer/arch/arch.h"
#include "tracer/protocol/channel.h"

#define SELDOM static __attribute__((noinline, cold, unused))
#define HOT static inline __attribute__((always_inline))

enum { SEND_NAP_MS = 20, SEND_SPINS = 300 };

static inline void channel_wake(uint32_t *futex)
{
    SHARED_ADD(*futex, 1);
    cpu_syscall(__NR_futex, (uintptr_t)futex, FUTEX_WAKE, INT32_MAX, 0);
}

static inline void channel_end_installing(struct channel *shared)
{
    if (__atomic_exchange_n(&shared->installing, 0, __ATOMIC_SEQ_CST))
        cpu_syscall(__NR_futex, (uintptr_t)&shared->installing, FUTEX_WAKE, INT32_MAX, 0);
}

static inline long send_nap(uint32_t *futex, uint32_t value)
{
    const int64_t nap[2] = {0, SEND_NAP_MS * INT64_C(1000000)};
    return cpu_syscall(__NR_futex, (uintptr_t)futex, FUTEX_WAIT, value, (uintptr_t)nap);
}

SELDOM void send_ring_doorbell(struct channel *shared)
{
    if (__atomic_exchange_n(&shared->asleep, 0, __ATOMIC_SEQ_CST))
        channel_wake(&shared->doorbell);
}

/* Waits until the recorder has read `count` slots. Gives up on one that is dead or stuck. */
SELDOM bool send_wait(struct channel *shared, uint64_t count)
{
    send_ring_doorbell(shared);
    uint64_t last_tail = 0;
    for (int spins = 0, waited_ms = 0;; spins++) {
        uint32_t progress = SHARED_LOAD(shared->progress);
        uint64_t tail = SHARED_LOAD(shared->tail);
        if (tail >= count)
            return true;
        if (tail != last_tail)
            waited_ms = 0;
        last_tail = tail;
        if (waited_ms >= channel_patience_ms(shared))
            SHARED_STORE(shared->stalled, 1);
        if (channel_is_closed(shared) || SHARED_LOAD(shared->stalled))
            return false;
        if (spins < SEND_SPINS) {
            cpu_relax();
            continue;
        }
        __atomic_store_n(&shared->waiting, 1, __ATOMIC_SEQ_CST);
        if (SHARED_LOAD(shared->tail) >= count)
            return true;
        long result = send_nap(&shared->progress, progress);
        /* Signals that cut every nap short must not make the wait endless. */
        waited_ms += result == -ETIMEDOUT ? SEND_NAP_MS : result == -EINTR;
    }
}

/* Returns how many slots the recorder must read to have seen the event, or 0 if it was dropped. */
HOT uint64_t send_event(const struct channel_view *view, struct event event)
{
    struct channel *shared = view->shared;
    uint64_t slots = channel_slot_count(view), position;
    do {
        /* The last quarter of the ring is for threads that pass this test at the same time. */
        uint64_t head = SHARED_LOAD(shared->head);
        bool full = (int64_t)(head - SHARED_LOAD(shared->tail)) > (int64_t)(slots - slots / 4);
        if (__builtin_expect(full || SHARED_LOAD(shared->stalled), 0) &&
            (!full || !send_wait(shared, head - slots / 2))) {
            if (event_is_call(&event) && event.op != OP_RESIZE)
                SHARED_ADD(shared->lost, 1);
            return 0;
        }
        position = SHARED_ADD(shared->head, 1);
    } while (channel_skips(view, position));

    struct event *slot = &shared->slots[channel_index(view, position)];
    /* Word by word, so that the compiler keeps `event` in registers. */
    slot->call.address = event.call.address;
    slot->call.size = event.call.size;
    slot->call.ticks = event.call.ticks;
    slot->call.stack = event.call.stack;
    slot->tid = event.tid;
    slot->hook = event.hook;
    slot->op = event.op;
    slot->flags = event.flags;
    SHARED_STORE(slot->lap, (uint8_t)channel_lap(view, position));

    cpu_prefetch_to_write(&shared->slots[channel_index(view, position + 16)]);
    if (__builtin_expect((position & (slots / 4 - 1)) == 0, 0))
        send_ring_doorbell(shared);
    return position + 1;
}

/* For all but the usual events, so that they share one copy of the code. */
SELDOM uint64_t send_rare(const struct channel_view *view, struct event event)
{
    return send_event(view, event);
}

/* Returns once the recorder has acted on the event, or false. */
SELDOM bool send_request(const struct channel_view *view, struct event event)
{
    uint64_t count = send_rare(view, event);
    return count && send_wait(view->shared, count);
}

/* A list of words, sent three to an event. Starts zeroed, but for `name`. */
struct send_list {
    uint64_t name, words[EVENT_PART_WORDS];
    uint16_t parts, filled;
};

/* A program with deep recursion has new stacks all the time, so this is not a cold path. */
static __attribute__((noinline, unused)) void send_list_flush(const struct channel_view *view,
                                                              struct send_list *list)
{
    if (list->filled)
        send_event(
            view, (struct event){.op = OP_PART,
                                 .part_index = list->parts++,
                                 .part = {.words = {list->words[0], list->words[1], list->words[2]},
                                          .list = list->name}});
    list->filled = 0;
}

HOT void send_list_add(const struct channel_view *view, struct send_list *list, uint64_t word)
{
    list->words[list->filled++] = word;
    if (list->filled == EVENT_PART_WORDS)
        send_list_flush(view, list);
}

static inline uint64_t send_list_length(const struct send_list *list)
{
    return (uint64_t)list->parts * EVENT_PART_WORDS + list->filled;
}
