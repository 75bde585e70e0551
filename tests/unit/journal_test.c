#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/containers.h"
#include "tracer/holder/journal.h"

/* Each orphan of a killed parent gets the changes of all spaces, earlier orphans among them. */
static void doubtful_changes_do_not_multiply(void **state)
{
    (void)state;
    enum { ORPHANS = 12 };
    struct journal journals[ORPHANS + 1] = {0};
    journal_add(journals, -1, (struct change){.type = CHANGE_PATCH, .address = 100, .size = 1});
    journal_add(journals, -1, (struct change){.type = CHANGE_PATCH, .address = 200, .size = 5});
    journal_add(journals, -1, (struct change){.type = CHANGE_REGION, .address = 4096, .size = 8});
    for (int orphan = 1; orphan <= ORPHANS; orphan++)
        for (int other = 0; other < orphan; other++)
            journal_add_doubtful(&journals[orphan], &journals[other]);

    const struct change *last = journals[ORPHANS].changes;
    assert_int_equal(arrlen(last), 3);
    assert_int_equal(last[0].type, CHANGE_STALE_PATCH);
    assert_int_equal(last[1].type, CHANGE_PATCH);
    assert_int_equal(last[2].type, CHANGE_REGION);
    for (int i = 0; i <= ORPHANS; i++)
        journal_clear(&journals[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(doubtful_changes_do_not_multiply)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
