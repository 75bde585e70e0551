#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <math.h>
#include <string.h>

#include "tests/unit/seeded.h"
#include "tracer/probe/sampling.h"
#include "tracer/protocol/sampled_set.h"

static struct channel channel;
static struct sampled_set *const set = &channel.sampled;

static int clear(void **state)
{
    (void)state;
    memset(set, 0, sizeof *set);
    channel.head = 1;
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
    static struct probe_state probe = {.settings = {{.shared = &channel}, OWN_INTERVAL}};
    const struct probe_site site = {.state = &probe, .lanes = probe.lanes[0]};
    const struct capture capture = {.size = SIZE};
    uint64_t seed = 1;
    double estimate = 0;
    for (int i = 0; i < CALLS; i++) {
        if (i % 32 == 0)
            channel.sample_scale = (uint32_t)seeded_below(&seed, 10);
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
            sampled_add(&channel, KIND_HEAP, address);
    }
    for (uint64_t block = 0; block < BLOCKS; block++)
        assert_int_equal(sampled_take(set, KIND_HEAP, (block + 1) * STEP), live[block]);
    static struct sampled_set empty;
    assert_memory_equal(set, &empty, sizeof empty);
}

static void a_set_that_overflows_misses_no_free(void **state)
{
    (void)state;
    enum { BLOCKS = 700000 };
    for (uint64_t block = 1; block <= BLOCKS; block++)
        sampled_add(&channel, KIND_HEAP, block * 16);
    for (uint64_t block = 1; block <= BLOCKS; block++)
        assert_true(sampled_may_have(set, KIND_HEAP, block * 16) &&
                    sampled_take(set, KIND_HEAP, block * 16));
}

static void the_recorder_forgets_only_a_block_that_was_not_sampled_again(void **state)
{
    (void)state;
    enum { OLD = 0x1000, REUSED = 0x2000, ARENA_FREED_AT = 70 };
    sampled_add(&channel, KIND_HEAP, OLD);
    sampled_add(&channel, KIND_HEAP, REUSED);
    channel.head = ARENA_FREED_AT + 2;
    sampled_add(&channel, KIND_HEAP, REUSED);
    sampled_forget(&channel, KIND_HEAP, OLD, ARENA_FREED_AT);
    sampled_forget(&channel, KIND_HEAP, REUSED, ARENA_FREED_AT);
    assert_int_equal(*sampled_filter(set, OLD), 0);
    assert_true(sampled_take(set, KIND_HEAP, REUSED));
    assert_false(sampled_take(set, KIND_HEAP, REUSED));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gaps_between_samples_are_exponential),
        cmocka_unit_test(weights_stay_unbiased_while_the_interval_changes),
        cmocka_unit_test_setup(the_set_has_exactly_the_blocks_that_are_live, clear),
        cmocka_unit_test_setup(a_set_that_overflows_misses_no_free, clear),
        cmocka_unit_test_setup(the_recorder_forgets_only_a_block_that_was_not_sampled_again, clear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
