#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "tests/unit/seeded.h"
#include "tracer/protocol/receive.h"
#include "tracer/protocol/send.h"

static struct receiver receiver;
static struct channel *shared;

static int start(void **state)
{
    (void)state;
    static struct channel channel;
    shared = &channel;
    static struct event slots[64];
    static union retirement retired[64];
    memset(shared, 0, sizeof *shared);
    memset(slots, 0, sizeof slots);
    memset(retired, 0, sizeof retired);
    receiver = (struct receiver){
        .view = {.shared = shared, .slots = slots, .retired = retired, .slot_bits = 6}};
    return 0;
}

static int finish(void **state)
{
    (void)state;
    receive_destroy(&receiver);
    return 0;
}

/* What a writer does before it is descheduled, and then after. */
static uint64_t take_slot(void)
{
    uint64_t position;
    do
        position = shared->head++;
    while (channel_skips(&receiver.view, position));
    return position;
}

static void fill_slot(uint64_t position, uint64_t number)
{
    receiver.view.slots[channel_index(&receiver.view, position)] = (struct event){
        .lap = (uint8_t)channel_lap(&receiver.view, position), .call.address = number};
}

/* Events are numbered as they are completed, and each stalled writer completes its own late. */
static void holes_lose_nothing_and_keep_the_order(void **state)
{
    (void)state;
    enum { EVENTS = 400000, STALLED = 4 };
    static bool seen[EVENTS + STALLED], late[EVENTS + STALLED];
    uint64_t seed = 1, sent = 0, read = 0, stalled[STALLED] = {0};
    while (sent < EVENTS) {
        uint64_t *writer = &stalled[seeded_below(&seed, STALLED)];
        /* Some stall for more laps than a slot's lap counter can tell apart. */
        uint64_t odds = writer == stalled ? 20000 : 50;
        if (*writer && seeded_below(&seed, odds) == 0) {
            late[sent] = true;
            fill_slot(*writer - 1, sent++);
            *writer = 0;
        } else if (!*writer && seeded_below(&seed, 50) == 0) {
            *writer = take_slot() + 1;
        } else {
            assert_true(send_event(&receiver.view, (struct event){.call.address = sent++}));
        }
        if (receive_backlog(&receiver) < 16 && seeded_below(&seed, 8))
            continue;
        for (struct event event; receive(&receiver, false, &event); read++) {
            assert_false(seen[event.call.address]);
            seen[event.call.address] = true;
        }
        receive_done(&receiver);
        assert_int_equal(read, sent);
    }
    assert_true(memchr(late, true, sizeof late));
}

static void a_hole_is_read_before_what_its_writer_sends_next(void **state)
{
    (void)state;
    struct event event = {0};
    uint64_t hole = take_slot();
    send_event(&receiver.view, (struct event){.call.address = 1});
    assert_true(receive(&receiver, false, &event));
    fill_slot(hole, 2);
    send_event(&receiver.view, (struct event){.call.address = 3});
    assert_true(receive(&receiver, false, &event));
    assert_int_equal(event.call.address, 2);
    assert_true(receive(&receiver, false, &event));
    assert_int_equal(event.call.address, 3);
}

static void a_closed_channel_counts_what_it_drops(void **state)
{
    (void)state;
    shared->owner = CHANNEL_CLOSED;
    uint64_t taken = 0;
    for (int i = 0; i < 100; i++)
        taken += send_event(&receiver.view, (struct event){.op = OP_ALLOC}) != 0;
    assert_in_range(taken, 1, 64);
    assert_int_equal(shared->lost, 100 - taken);
}

static void an_unattended_channel_drops_what_does_not_fit_and_then_resumes(void **state)
{
    (void)state;
    receiver.view.unattended = true;
    uint64_t taken = 0, read = 0;
    for (int i = 0; i < 100; i++)
        taken += send_event(&receiver.view, (struct event){.op = OP_ALLOC}) != 0;
    assert_in_range(taken, 48, 64);
    assert_int_equal(shared->stalled, STALL_PASSING);
    assert_false(receive_resume(&receiver));

    for (struct event event; receive(&receiver, false, &event);)
        read++;
    receive_done(&receiver);
    assert_int_equal(read, taken);
    assert_true(receive_resume(&receiver));
    assert_true(send_event(&receiver.view, (struct event){.op = OP_ALLOC}));
    assert_int_equal(shared->lost, 100 - taken);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(holes_lose_nothing_and_keep_the_order, start, finish),
        cmocka_unit_test_setup_teardown(a_hole_is_read_before_what_its_writer_sends_next, start,
                                        finish),
        cmocka_unit_test_setup_teardown(a_closed_channel_counts_what_it_drops, start, finish),
        cmocka_unit_test_setup_teardown(
            an_unattended_channel_drops_what_does_not_fit_and_then_resumes, start, finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
