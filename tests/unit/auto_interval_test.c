/* The choice of --sample auto, on a model of a target. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <math.h>

#include "common/clock.h"
#include "tests/unit/seeded.h"
#include "tracer/recorder/auto_interval.h"

struct load {
    double bytes_a_second, block_size, busy_cores, sample_ns;
    double leaked_share;
};

struct model {
    struct auto_interval choice;
    struct auto_reading reading;
    double samples, live_samples, live_bytes;
};

/* Runs for this many seconds, and returns the share of a core that samples took meanwhile. */
static double run(struct model *model, struct load load, int seconds)
{
    enum { STEPS_A_SECOND = 100 };
    double first = model->samples;
    for (int step = 0; step < seconds * STEPS_A_SECOND; step++) {
        double bytes = load.bytes_a_second / STEPS_A_SECOND;
        double samples =
            bytes / load.block_size * -expm1(-load.block_size / (double)model->choice.interval);
        model->samples += samples;
        model->live_samples += samples * load.leaked_share;
        model->live_bytes += bytes * load.leaked_share;
        struct auto_reading *reading = &model->reading;
        reading->time += SECOND / STEPS_A_SECOND;
        reading->cpu_ns += (int64_t)(load.busy_cores * SECOND / STEPS_A_SECOND);
        reading->probe_ns += (int64_t)(samples * load.sample_ns);
        reading->samples = (int64_t)model->samples;
        reading->live_bytes = (int64_t)model->live_bytes;
        if (auto_interval_is_due(&model->choice, reading->time, reading->samples))
            auto_interval_choose(&model->choice, reading);
        assert_in_range(model->choice.interval, AUTO_LEAST_INTERVAL, AUTO_MOST_INTERVAL);
    }
    return (model->samples - first) * load.sample_ns / (seconds * (double)SECOND);
}

static void settles_between_half_the_budget_and_all_of_it(void **state)
{
    (void)state;
    uint64_t seed = 15;
    struct model model = {.choice.interval = AUTO_FIRST_INTERVAL};
    for (int round = 0; round < 300; round++) {
        struct load load = {.busy_cores = 1 + (double)seeded_below(&seed, 16),
                            .block_size = 16 + (double)seeded_below(&seed, 200),
                            .sample_ns = 5000 + (double)seeded_below(&seed, 20000)};
        load.bytes_a_second = load.busy_cores * (double)(4000000 << seeded_below(&seed, 9));
        run(&model, load, 5);
        double share = run(&model, load, 5) / load.busy_cores;
        assert_true(share > 0.0045 && share < 0.0105);
    }
}

static void a_quiet_service_gets_the_finest_interval(void **state)
{
    (void)state;
    struct model model = {.choice.interval = AUTO_MOST_INTERVAL};
    run(&model, (struct load){27 << 10, 100, 0.001, 5000, 1}, 10);
    assert_int_equal(model.choice.interval, AUTO_LEAST_INTERVAL);
}

static void a_leak_of_a_day_keeps_few_samples(void **state)
{
    (void)state;
    struct model model = {.choice.interval = AUTO_FIRST_INTERVAL};
    run(&model, (struct load){100 << 10, 100, 0.01, 5000, 1}, 86400);
    assert_true(model.live_bytes > 8e9);
    assert_true(model.live_samples < 200000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settles_between_half_the_budget_and_all_of_it),
        cmocka_unit_test(a_quiet_service_gets_the_finest_interval),
        cmocka_unit_test(a_leak_of_a_day_keeps_few_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
