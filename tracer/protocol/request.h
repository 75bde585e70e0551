/*
 * Asks the recorder something, and waits for the answer. Requests have slots of their own, which
 * the recorder looks at between events, so none waits behind a full ring. Freestanding.
 *
 *   the thread                                the recorder
 *   takes a slot that is not `busy`
 *   fills it, with the next `ticket`
 *   sets the slot's bit in `asked`   ------>  clears the bits, and copies each such slot
 *   waits                            <------  stores `answer`, and then the ticket in `answered`
 *   clears `busy`
 *
 * A thread may give up and leave its slot to another. The ticket keeps a late answer from being
 * taken for that one's.
 */
#pragma once

#include "tracer/protocol/send.h"

/* Returns NULL if the recorder is dead or stuck. */
SELDOM struct request_slot *request_take_slot(struct send_wait *wait)
{
    struct channel *shared = wait->view->shared;
    while (!channel_is_closed(shared) && !SHARED_LOAD(shared->stalled)) {
        uint32_t progress = SHARED_LOAD(shared->progress);
        for (struct request_slot *slot = shared->requests;
             slot < shared->requests + CHANNEL_REQUESTS; slot++) {
            uint32_t idle = 0;
            if (!SHARED_LOAD(slot->busy) && SHARED_REPLACE(slot->busy, idle, 1))
                return slot;
        }
        send_pause(wait, progress);
    }
    return NULL;
}

/* Of `cpu` and `address`, the type says which it needs. Returns 0 if there is no answer. */
SELDOM uint64_t request_ask(const struct channel_view *view, enum request_type type,
                            const struct cpu_state *cpu, uint64_t address)
{
    struct channel *shared = view->shared;
    struct send_wait wait = {.view = view, .unattended_ms = CHANNEL_UNATTENDED_ANSWER_MS};
    struct request_slot *slot = request_take_slot(&wait);
    if (!slot)
        return 0;
    slot->request.type = type;
    slot->request.address = address;
    if (cpu)
        slot->request.cpu = *cpu;
    uint32_t ticket = slot->ticket + 1;
    SHARED_STORE(slot->ticket, ticket);
    __atomic_fetch_or(&shared->asked, UINT64_C(1) << (slot - shared->requests), __ATOMIC_SEQ_CST);
    send_ring_doorbell(shared);

    uint32_t progress;
    do
        progress = SHARED_LOAD(shared->progress);
    while (SHARED_LOAD(slot->answered) != ticket && send_pause(&wait, progress));
    uint64_t answer = SHARED_LOAD(slot->answered) == ticket ? slot->answer : 0;
    SHARED_STORE(slot->busy, 0);
    return answer;
}
