#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/containers.h"
#include "common/memory.h"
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

static struct journal adopt(const struct change *log, size_t count)
{
    AUTO_CLOSE int memory = open("/proc/self/mem", O_RDONLY);
    struct journal journal = {0};
    journal_adopt(&journal, memory, (uintptr_t)log, count * sizeof *log);
    return journal;
}

static void entries_of_impossible_sizes_are_not_adopted(void **state)
{
    (void)state;
    const struct change log[] = {
        {.type = CHANGE_CORE, .address = 1, .size = UINT64_C(1) << 46},
        {.type = CHANGE_REGION, .address = 2, .size = UINT64_MAX},
        {.type = CHANGE_PATCH, .address = 3, .size = PATCH_MOST + 1},
        {.type = CHANGE_LANDING, .address = 4, .size = 0},
        {.type = 1000, .address = 5, .size = 1},
        {.type = CHANGE_PATCH, .address = 6, .size = 5},
        {.type = CHANGE_REGION, .address = 7, .size = JOURNAL_MOST_REGION_SIZE},
    };
    struct journal journal = adopt(log, COUNT_OF(log));
    assert_int_equal(arrlen(journal.changes), 2);
    assert_int_equal(journal.changes[0].address, 6);
    assert_int_equal(journal.changes[1].address, 7);
    journal_clear(&journal);
}

static void a_log_lists_one_core_and_few_regions(void **state)
{
    (void)state;
    static struct change log[4000];
    for (size_t i = 0; i < COUNT_OF(log); i++)
        log[i] = (struct change){.type = i % 2 ? CHANGE_REGION : CHANGE_CORE, .size = 4096};
    struct journal journal = adopt(log, COUNT_OF(log));
    assert_int_equal(arrlen(journal.changes), 1 + 128);
    journal_clear(&journal);
}

static bool lists(const struct journal *journal, uint64_t address)
{
    FOR_EACH (change, journal->changes)
        if (change->address == address)
            return true;
    return false;
}

static struct change patch_at(uint64_t address)
{
    return (struct change){.type = CHANGE_PATCH, .address = address, .size = 5};
}

static void a_full_log_makes_room_by_libraries_that_are_gone(void **state)
{
    (void)state;
    static struct change log[8];
    AUTO_CLOSE int memory = open("/proc/self/mem", O_RDWR);
    struct journal journal = {.log = (uintptr_t)log, .log_room = COUNT_OF(log)};
    assert_true(journal_add(&journal, memory, patch_at(1)));
    for (uint64_t library = 100; library <= 5000; library += 100) {
        for (uint64_t i = 0; i < 3; i++)
            assert_true(journal_add(&journal, memory, patch_at(library + i)));
        struct journal found = adopt(log, COUNT_OF(log));
        assert_true(lists(&found, 1));
        for (uint64_t i = 0; i < 3; i++)
            assert_true(lists(&found, library + i));
        journal_clear(&found);
        journal_unload(&journal, library, library + 100);
    }
    journal_clear(&journal);
}

static void a_patch_that_cannot_be_logged_is_not_made(void **state)
{
    (void)state;
    static struct change log[1];
    static volatile uint8_t code[2][PATCH_MOST];
    AUTO_CLOSE int memory = open("/proc/self/mem", O_RDWR);
    struct journal journal = {.log = (uintptr_t)log, .log_room = COUNT_OF(log)};
    for (size_t i = 0; i < COUNT_OF(code); i++) {
        struct change patch = patch_at((uintptr_t)code[i]);
        patch.new[0] = 1;
        assert_int_equal(journal_patch(&journal, memory, patch), i == 0);
        assert_int_equal(code[i][0], i == 0);
    }
    journal_clear(&journal);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(doubtful_changes_do_not_multiply),
        cmocka_unit_test(entries_of_impossible_sizes_are_not_adopted),
        cmocka_unit_test(a_log_lists_one_core_and_few_regions),
        cmocka_unit_test(a_full_log_makes_room_by_libraries_that_are_gone),
        cmocka_unit_test(a_patch_that_cannot_be_logged_is_not_made),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
