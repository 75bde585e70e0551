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

enum { SEND_NAP_MS = 20, SEND_SPINS = 3000 };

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

static inline long send_nap(uint32_t *futex, uint32_t value, int milliseconds)
{
    const int64_t nap[2] = {0, milliseconds * INT64_C(1000000)};
    return cpu_syscall(__NR_futex, (uintptr_t)futex, FUTEX_WAIT, value, (uintptr_t)nap);
}

SELDOM void send_ring_doorbell(struct channel *shared)
{
    if (__atomic_exchange_n(&shared->asleep, 0, __ATOMIC_SEQ_CST))
        channel_wake(&shared->doorbell);
}

/* One writer's wait for the recorder. Starts zeroed, but for the first two. */
struct send_wait {
    const struct channel_view *view;
    int unattended_ms; /* its patience, if the channel is unattended */
    int spins, waited_ms;
    uint32_t last_progress;
};

/*
 * Pauses, and returns whether to look again. Gives up on a recorder that is dead or stuck. The
 * caller must read `progress` from the channel before it looks at what it waits for.
 */
SELDOM bool send_pause(struct send_wait *wait, uint32_t progress)
{
    struct channel *shared = wait->view->shared;
    bool unattended = wait->view->unattended;
    if (progress != wait->last_progress && !unattended)
        wait->waited_ms = 0;
    wait->last_progress = progress;
    int patience_ms = unattended ? wait->unattended_ms : channel_patience_ms(shared);
    if (wait->waited_ms >= patience_ms) {
        SHARED_STORE(shared->stalled, unattended ? STALL_PASSING : STALL_FINAL);
        SHARED_STORE(shared->crowded, 1);
    }
    if (channel_is_closed(shared) || SHARED_LOAD(shared->stalled))
        return false;
    if (wait->spins++ == 0)
        send_ring_doorbell(shared);
    if (wait->spins < SEND_SPINS) {
        cpu_relax();
        return true;
    }
    /* The recorder wakes writers only once this is set, so the caller has to look once more. */
    if (!__atomic_exchange_n(&shared->waiting, 1, __ATOMIC_SEQ_CST))
        return true;
    int nap_ms = patience_ms < SEND_NAP_MS ? patience_ms : SEND_NAP_MS;
    long result = send_nap(&shared->progress, progress, nap_ms);
    /* Signals that cut every nap short must not make the wait endless. */
    wait->waited_ms += result == -ETIMEDOUT ? nap_ms : result == -EINTR;
    return true;
}

/* Waits until the recorder has read `count` slots. */
SELDOM bool send_wait(const struct channel_view *view, uint64_t count)
{
    struct send_wait wait = {.view = view, .unattended_ms = CHANNEL_UNATTENDED_ROOM_MS};
    for (;;) {
        uint32_t progress = SHARED_LOAD(view->shared->progress);
        if (SHARED_LOAD(view->shared->tail) >= count)
            return true;
        if (!send_pause(&wait, progress))
            return false;
    }
}

/* The last quarter of the ring is for threads that took slots before they saw it crowded. */
static inline bool send_is_full(const struct channel_view *view, uint64_t head)
{
    int64_t slots = (int64_t)channel_slot_count(view);
    return (int64_t)(head - SHARED_LOAD(view->shared->tail)) > slots - slots / 4;
}

SELDOM bool send_find_room(const struct channel_view *view)
{
    uint64_t head = SHARED_LOAD(view->shared->head);
    return SHARED_LOAD(view->shared->stalled) != STALL_FINAL &&
           (!send_is_full(view, head) || send_wait(view, head - channel_slot_count(view) / 2));
}

/*
 * Whoever is handed one of 128 evenly spaced slots looks how full the ring is. So other writers do
 * not read `head` before they add to it, which would move its cache line between CPUs twice.
 */
static __attribute__((noinline, unused)) void send_keep_watch(const struct channel_view *view,
                                                              uint64_t position)
{
    if (send_is_full(view, position))
        SHARED_STORE(view->shared->crowded, 1);
    if (position % (channel_slot_count(view) / 4) == 0)
        send_ring_doorbell(view->shared);
}

/* Returns how many slots the recorder must read to have seen the event, or 0 if it was dropped. */
HOT uint64_t send_event(const struct channel_view *view, struct event event)
{
    struct channel *shared = view->shared;
    uint64_t position;
    do {
        if (__builtin_expect(SHARED_LOAD(shared->crowded), 0) && !send_find_room(view)) {
            if (event_is_call(&event) && event.op != OP_RESIZE)
                SHARED_ADD(shared->lost, 1);
            return 0;
        }
        position = SHARED_ADD(shared->head, 1);
    } while (channel_skips(view, position));

    struct event *slot = &view->slots[channel_index(view, position)];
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

    cpu_prefetch_to_write(&view->slots[channel_index(view, position + 16)]);
    if (__builtin_expect((position & (channel_slot_count(view) - 1) / 128) == 0, 0))
        send_keep_watch(view, position);
    return position + 1;
}

/* For all but the usual events, so that they share one copy of the code. */
SELDOM uint64_t send_rare(const struct channel_view *view, struct event event)
{
    return send_event(view, event);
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
