/* When --scan-at scans. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/clock.h"
#include "tracer/watch/trigger.h"

/* Grows RSS by one a minute up to 1,000, and checks that scans come at just these sizes. */
static void assert_scans_at(struct trigger trigger, int64_t others, const int64_t *sizes)
{
    for (int64_t rss = 1; rss + others <= 1000; rss++) {
        int64_t now = rss * 60 * SECOND;
        if (trigger_wants_limit(&trigger, rss, now))
            trigger_note_limit(&trigger, 1000, rss + others, rss, now);
        if (trigger_fires(&trigger, rss, now))
            assert_int_equal(rss, *sizes++);
    }
    assert_int_equal(*sizes, 0);
}

static void scans_come_closer_together_towards_the_limit(void **state)
{
    (void)state;
    assert_scans_at((struct trigger){.level.bytes = 500}, 0, (int64_t[]){500, 625, 781, 976, 0});
    assert_scans_at((struct trigger){.level.percent = 80}, 0, (int64_t[]){800, 900, 950, 990, 0});
    assert_scans_at((struct trigger){0}, 0, (int64_t[]){0});
}

static void the_rest_of_the_cgroup_counts_but_for_a_small_process(void **state)
{
    (void)state;
    assert_scans_at((struct trigger){.level.percent = 90}, 400, (int64_t[]){500, 550, 590, 0});
    assert_scans_at((struct trigger){.level.percent = 90}, 950, (int64_t[]){0});
}

static void hovering_at_the_mark_scans_once(void **state)
{
    (void)state;
    struct trigger trigger = {.level.bytes = 500};
    int scans = 0;
    for (int64_t minute = 1; minute < 100; minute++)
        scans += trigger_fires(&trigger, minute % 2 ? 510 : 450, minute * 60 * SECOND);
    assert_int_equal(scans, 1);
    assert_false(trigger_fires(&trigger, 300, 7000 * SECOND));
    assert_true(trigger_fires(&trigger, 510, 8000 * SECOND));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scans_come_closer_together_towards_the_limit),
        cmocka_unit_test(the_rest_of_the_cgroup_counts_but_for_a_small_process),
        cmocka_unit_test(hovering_at_the_mark_scans_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
