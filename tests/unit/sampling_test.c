#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/unit/seeded.h"
#include "tracer/probe/sampling.h"
#include "tracer/protocol/map.h"
#include "tracer/protocol/sampled_set.h"

static struct channel_view view;
static const struct sampled_set *const set = &view.sampled;

static int open_channel(void **state)
{
    (void)state;
    const struct trace_options options = {.fast = true, .sample_bytes = 1, .depth = 1};
    struct channel_memory memory = {.fd = memfd_create("test", MFD_ALLOW_SEALING)};
    struct error error;
    channel_unmap(&view);
    assert_true(channel_create(&view, &memory, &options, &error));
    close(memory.fd);
    view.shared->head = 1;
    return 0;
}

/* Each bound is over six standard deviations. */
static void gaps_between_samples_are_exponential(void **state)
{
    (void)state;
    enum { DRAWS = 400000, MEAN = 100000 };
    struct probe_lane lane = {0};
    uint64_t sum = 0, above_mean = 0;
    for (int i = 0; i < DRAWS; i++) {
        uint64_t gap = sample_draw(&lane, MEAN);
        sum += gap;
        above_mean += gap > MEAN;
    }
    assert_in_range(sum / DRAWS, MEAN - 1000, MEAN + 1000);
    assert_in_range(above_mean * 1000 / DRAWS, 362, 373);
}

/* The interval changes about as often as a sample is taken. The bound is six deviations. */
static void weights_stay_unbiased_while_the_interval_changes(void **state)
{
    (void)state;
    enum { CALLS = 4000000, SIZE = 100, OWN_INTERVAL = 3000 };
    static struct probe_state probe;
    probe.settings = (struct probe_settings){.view = view, .sample_bytes = OWN_INTERVAL};
    const struct probe_site site = {.state = &probe, .lanes = probe.lanes[0]};
    const struct capture capture = {.size = SIZE};
    uint64_t seed = 1;
    double estimate = 0;
    for (int i = 0; i < CALLS; i++) {
        if (i % 32 == 0)
            view.shared->sample_scale = (uint32_t)seeded_below(&seed, 10);
        uint8_t scale;
        if (sample_step(&site, &capture, (struct outer_call){0}, &scale))
            estimate -= 1 / expm1(-(SIZE + 1.0) / (double)sample_interval(OWN_INTERVAL, scale));
    }
    assert_in_range((uint64_t)estimate, CALLS / 100 * 97, CALLS / 100 * 103);
}

static void the_set_has_exactly_the_blocks_that_are_live(void **state)
{
    (void)state;
    enum { BLOCKS = 100000, STEP = 48 }; /* enough to reach the last tier, not to fill it */
    static bool live[BLOCKS];
    uint64_t seed = 2;
    for (int i = 0; i < 4 * BLOCKS; i++) {
        uint64_t block = seeded_below(&seed, BLOCKS), address = (block + 1) * STEP;
        assert_false(sampled_may_have(set, KIND_CUSTOM, address));
        assert_int_equal(sampled_may_have(set, KIND_HEAP, address), live[block]);
        assert_int_equal(sampled_take(set, KIND_HEAP, address), live[block]);
        live[block] = !live[block];
        if (live[block])
            sampled_add(&view, KIND_HEAP, address);
    }
    for (uint64_t block = 0; block < BLOCKS; block++)
        assert_int_equal(sampled_take(set, KIND_HEAP, (block + 1) * STEP), live[block]);
    /* The filter and the tiers are the last tables of the channel. */
    for (const uint8_t *byte = set->filter; byte < (uint8_t *)view.shared + view.size; byte++)
        assert_int_equal(*byte, 0);
}

static void a_set_that_overflows_misses_no_free(void **state)
{
    (void)state;
    enum { BLOCKS = 700000 };
    for (uint64_t block = 1; block <= BLOCKS; block++)
        sampled_add(&view, KIND_HEAP, block * 16);
    for (uint64_t block = 1; block <= BLOCKS; block++)
        assert_true(sampled_may_have(set, KIND_HEAP, block * 16) &&
                    sampled_take(set, KIND_HEAP, block * 16));
}

static void the_recorder_forgets_only_a_block_that_was_not_sampled_again(void **state)
{
    (void)state;
    enum { OLD = 0x1000, REUSED = 0x2000, ARENA_FREED_AT = 70 };
    sampled_add(&view, KIND_HEAP, OLD);
    sampled_add(&view, KIND_HEAP, REUSED);
    view.shared->head = ARENA_FREED_AT + 2;
    sampled_add(&view, KIND_HEAP, REUSED);
    sampled_forget(&view, KIND_HEAP, OLD, ARENA_FREED_AT);
    sampled_forget(&view, KIND_HEAP, REUSED, ARENA_FREED_AT);
    assert_int_equal(*sampled_filter(set, OLD), 0);
    assert_true(sampled_take(set, KIND_HEAP, REUSED));
    assert_false(sampled_take(set, KIND_HEAP, REUSED));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gaps_between_samples_are_exponential),
        cmocka_unit_test_setup(weights_stay_unbiased_while_the_interval_changes, open_channel),
        cmocka_unit_test_setup(the_set_has_exactly_the_blocks_that_are_live, open_channel),
        cmocka_unit_test_setup(a_set_that_overflows_misses_no_free, open_channel),
        cmocka_unit_test_setup(the_recorder_forgets_only_a_block_that_was_not_sampled_again,
                               open_channel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
