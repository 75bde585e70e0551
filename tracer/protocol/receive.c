#include "tracer/protocol/receive.h"

#include "common/clock.h"
#include "common/containers.h"
#include "tracer/protocol/map.h"
#include "tracer/protocol/send.h"

#define HOLE_PATIENCE (10 * MILLISECOND)

uint64_t receive_backlog(const struct receiver *receiver)
{
    uint64_t backlog = SHARED_LOAD(receiver->view.shared->head) - receiver->tail;
    /* More than a ringful can only be a scribble. */
    return backlog <= channel_slot_count(&receiver->view) ? backlog : 0;
}

static void retire(const struct channel_view *view, uint64_t position, uint32_t until)
{
    if (!SHARED_LOAD(view->shared->any_retired))
        channel_charge(view, view->retired, channel_slot_count(view) * sizeof *view->retired);
    union retirement slot = {.after = channel_lap(view, position), .until = until};
    SHARED_STORE(view->retired[channel_index(view, position)].word, slot.word);
    SHARED_STORE(view->shared->any_retired, 1);
}

static bool take_from_hole(struct receiver *receiver, struct event *event)
{
    const struct channel_view *view = &receiver->view;
    FOR_EACH (hole, receiver->holes) {
        if (!receive_slot(view, *hole, event))
            continue;
        /* Writers may have skipped the slot as far as a ringful ahead, but no further. */
        uint32_t until = channel_lap(view, receiver->tail) + 1;
        view->slots[channel_index(view, *hole)].lap =
            (uint8_t)(channel_lap(view, receiver->tail) - 1);
        retire(view, *hole, until);
        receiver->late_position = *hole;
        receiver->late_tail = receiver->tail;
        arrdel(receiver->holes, (size_t)(hole - receiver->holes));
        if (!arrlen(receiver->holes))
            arrfree(receiver->holes);
        return true;
    }
    return false;
}

static bool is_out_of_patience(struct receiver *receiver)
{
    if (!receiver->held_since || receiver->held_at != receiver->tail) {
        receiver->held_since = clock_now();
        receiver->held_at = receiver->tail;
    }
    return clock_now() - receiver->held_since >= HOLE_PATIENCE;
}

bool receive_slowly(struct receiver *receiver, bool patient, struct event *event)
{
    const struct channel_view *view = &receiver->view;
    for (;; receiver->tail++) {
        uint64_t backlog = receive_backlog(receiver);
        bool skipped = channel_skips(view, receiver->tail);
        struct event next;
        bool ready = !skipped && receive_slot(view, receiver->tail, &next);
        if (take_from_hole(receiver, event))
            return true;
        if (ready) {
            *event = next;
            receiver->tail++;
            return true;
        }
        if (backlog == 0 ||
            (!skipped && (backlog == 1 || (patient && !is_out_of_patience(receiver)))))
            return false;
        if (!skipped) {
            retire(view, receiver->tail, UINT32_MAX);
            arrput(receiver->holes, receiver->tail);
        }
    }
}

static bool is_nearly_empty(const struct receiver *receiver)
{
    return receive_backlog(receiver) < channel_slot_count(&receiver->view) / 4;
}

bool receive_resume(struct receiver *receiver)
{
    uint32_t *stalled = &receiver->view.shared->stalled, passing = STALL_PASSING;
    return SHARED_LOAD(*stalled) == passing && is_nearly_empty(receiver) &&
           SHARED_REPLACE(*stalled, passing, STALL_NONE);
}

static void wake_writers(struct channel *shared)
{
    if (__atomic_exchange_n(&shared->waiting, 0, __ATOMIC_SEQ_CST))
        channel_wake(&shared->progress);
}

void receive_requests(struct receiver *receiver,
                      uint64_t (*answer)(void *context, const struct request *request),
                      void *context)
{
    struct channel *shared = receiver->view.shared;
    uint64_t asked = __atomic_exchange_n(&shared->asked, 0, __ATOMIC_SEQ_CST);
    for (; asked; asked &= asked - 1) {
        struct request_slot *slot = &shared->requests[__builtin_ctzll(asked)];
        uint32_t ticket = SHARED_LOAD(slot->ticket);
        if (!SHARED_LOAD(slot->busy) || slot->answered == ticket)
            continue;
        struct request request = slot->request;
        slot->answer = answer(context, &request);
        SHARED_STORE(slot->answered, ticket);
        wake_writers(shared);
    }
}

void receive_done(struct receiver *receiver)
{
    struct channel *shared = receiver->view.shared;
    __atomic_store_n(&shared->tail, receiver->tail, __ATOMIC_SEQ_CST);
    if (SHARED_LOAD(shared->crowded) && !SHARED_LOAD(shared->stalled) && is_nearly_empty(receiver))
        SHARED_STORE(shared->crowded, 0);
    wake_writers(shared);
}

void receive_destroy(struct receiver *receiver)
{
    arrfree(receiver->holes);
}
