#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <math.h>

#include "common/clock.h"
#include "db/analysis/verdict.h"
#include "tests/unit/seeded.h"

#define LIVE INT64_MAX
#define END (100 * SECOND)

/* Adds blocks at an even pace. Each lives for `lifetime`, unless the trace ends first. */
static void add_paced(struct history *history, int64_t from, int64_t to, int64_t lifetime,
                      double bytes)
{
    for (int64_t ns = from; ns < to; ns += 10 * MILLISECOND)
        history_add(history, ns, lifetime < END - ns ? ns + lifetime : LIVE, bytes);
}

static void a_steady_leak_grows_at_its_rate(void **state)
{
    (void)state;
    for (int64_t from = 0; from < END * 9 / 10; from += 7 * SECOND) {
        struct history history = history_new(0, END);
        add_paced(&history, from, END, LIVE, 10);
        assert_int_equal(history_verdict(&history), VERDICT_GROWING);
        assert_in_range(llround(history_growth(&history)), 990, 1010);
    }
}

static void a_slow_leak_shows_above_a_large_start(void **state)
{
    (void)state;
    struct history history = history_new(0, END);
    history_add(&history, 0, LIVE, 1e9);
    add_paced(&history, 0, END, LIVE, 1);
    assert_int_equal(history_verdict(&history), VERDICT_GROWING);
}

static void an_array_that_doubles_grows_between_its_leaps(void **state)
{
    (void)state;
    struct history history = history_new(0, END);
    for (int64_t ns = SECOND; ns < END; ns *= 2)
        history_add(&history, ns, ns * 2 < END ? ns * 2 : LIVE, (double)ns);
    assert_int_equal(history_verdict(&history), VERDICT_GROWING);
}

static void a_cache_levels_off_whether_it_evicts_or_not(void **state)
{
    (void)state;
    for (int64_t full = 2 * SECOND; full < END * 7 / 10; full += 5 * SECOND) {
        struct history keeping = history_new(0, END), evicting = keeping;
        add_paced(&keeping, 0, full, LIVE, 100);
        add_paced(&evicting, 0, END, full, 100);
        assert_int_equal(history_verdict(&keeping), VERDICT_LEVELLED);
        assert_int_equal(history_verdict(&evicting), VERDICT_LEVELLED);
    }
}

static void a_cache_that_varies_by_chance_is_seldom_taken_for_a_leak(void **state)
{
    (void)state;
    uint64_t seed = 6, misjudged = 0;
    for (int round = 0; round < 2000; round++) {
        struct history history = history_new(0, END);
        for (int64_t ns = 0; ns < END; ns += 200 * MILLISECOND)
            add_paced(&history, ns, ns + 1, 5 * SECOND, (double)seeded_below(&seed, 1000));
        misjudged += history_verdict(&history) != VERDICT_LEVELLED;
    }
    assert_in_range(misjudged, 0, 4);
}

static void a_block_in_use_at_the_end_is_no_growth(void **state)
{
    (void)state;
    struct history history = history_new(0, END);
    add_paced(&history, 0, END, MILLISECOND, 4096);
    history_add(&history, END - 1, LIVE, 4096);
    assert_int_equal(history_verdict(&history), VERDICT_LEVELLED);
}

static void a_slow_leak_shows_among_large_blocks_that_come_and_go(void **state)
{
    (void)state;
    uint64_t seed = 7;
    struct history history = history_new(0, END);
    for (int64_t ns = 0; ns < END; ns += 200 * MILLISECOND)
        add_paced(&history, ns, ns + 1, 2 * SECOND, (double)seeded_below(&seed, 1000000));
    assert_int_equal(history_verdict(&history), VERDICT_LEVELLED);
    for (int64_t ns = 0; ns < END; ns += 3 * SECOND)
        history_add(&history, ns, LIVE, 100);
    assert_int_equal(history_verdict(&history), VERDICT_GROWING);
}

static void a_burst_is_allocated_once_whenever_it_comes(void **state)
{
    (void)state;
    for (int64_t start = 0; start < END; start += 33 * SECOND) {
        struct history history = history_new(0, END);
        for (int64_t i = 0; i < 10000; i++)
            history_add(&history, start + i * 50 * MICROSECOND, LIVE, 64);
        assert_int_equal(history_verdict(&history), VERDICT_ONCE);
        assert_int_equal(llround(history_growth(&history)), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_leak_grows_at_its_rate),
        cmocka_unit_test(a_slow_leak_shows_above_a_large_start),
        cmocka_unit_test(an_array_that_doubles_grows_between_its_leaps),
        cmocka_unit_test(a_cache_levels_off_whether_it_evicts_or_not),
        cmocka_unit_test(a_cache_that_varies_by_chance_is_seldom_taken_for_a_leak),
        cmocka_unit_test(a_block_in_use_at_the_end_is_no_growth),
        cmocka_unit_test(a_slow_leak_shows_among_large_blocks_that_come_and_go),
        cmocka_unit_test(a_burst_is_allocated_once_whenever_it_comes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
