/* The reading end of a channel. channel.h explains laps and holes. */
#pragma once

#include "tracer/protocol/channel.h"

/* Starts zeroed, but for `view`. */
struct receiver {
    struct channel_view view;
    uint64_t tail;
    uint64_t *holes;    /* an stb_ds array of positions */
    int64_t held_since; /* when the hole at `tail` was first seen; or 0 */
    uint64_t held_at;
    uint64_t late_position, late_tail; /* of the last event from a hole, and `tail` at that time */
};

bool receive_slowly(struct receiver *receiver, bool patient, struct event *event);

static inline bool receive_slot(const struct channel_view *view, uint64_t position,
                                struct event *event)
{
    const struct event *slot = &view->slots[channel_index(view, position)];
    if (SHARED_LOAD(slot->lap) != (uint8_t)channel_lap(view, position))
        return false;
    *event = *slot;
    return true;
}

/* Returns false if there is no event. If `patient`, it waits some milliseconds to pass a hole. */
static inline bool receive(struct receiver *receiver, bool patient, struct event *event)
{
    if (__builtin_expect(receiver->holes || !receive_slot(&receiver->view, receiver->tail, event),
                         0))
        return receive_slowly(receiver, patient, event);
    receiver->tail++;
    return true;
}

/* The position of the event that was received last. */
static inline uint64_t receive_last_position(const struct receiver *receiver)
{
    return receiver->late_tail == receiver->tail ? receiver->late_position : receiver->tail - 1;
}

/* A slot that has not been read yet, and may hold anything. */
static inline const struct event *receive_peek(const struct receiver *receiver, uint64_t ahead)
{
    return &receiver->view.slots[channel_index(&receiver->view, receiver->tail + ahead)];
}

/* How many slots have been handed out and not read. */
uint64_t receive_backlog(const struct receiver *receiver);

/* Tells the writers that all events so far have been acted on. */
void receive_done(struct receiver *receiver);

static inline bool receive_is_asked(const struct receiver *receiver)
{
    return SHARED_LOAD(receiver->view.shared->asked);
}

/* Gives each waiting request to `answer`, whose result goes to the thread that asked. */
void receive_requests(struct receiver *receiver,
                      uint64_t (*answer)(void *context, const struct request *request),
                      void *context);

/* Ends a STALL_PASSING once the ring is nearly empty again, and returns whether it did. */
bool receive_resume(struct receiver *receiver);

void receive_destroy(struct receiver *receiver);
