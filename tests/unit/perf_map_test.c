#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/memory.h"
#include "symbolizer/perf_map.h"
#include "tests/unit/seeded.h"

static struct perf_map *map;
static int fd;

static int start(void **state)
{
    (void)state;
    map = perf_map_new();
    fd = memfd_create("perf.map", 0);
    return fd < 0;
}

static int finish(void **state)
{
    (void)state;
    perf_map_free(map);
    return close(fd);
}

static unsigned append(const char *text)
{
    lseek(fd, 0, SEEK_END);
    dprintf(fd, "%s", text);
    return perf_map_update(map, fd);
}

static void reads_the_forms_that_runtimes_write(void **state)
{
    (void)state;
    assert_int_equal(append("1000 10 JS:*grow /app/a b.js:3:14\n"
                            "0x0000000000002000 0x20 void Cache.put(int)\r\n\n"),
                     0);
    assert_string_equal(perf_map_lookup(map, 0x100f), "JS:*grow /app/a b.js:3:14");
    assert_string_equal(perf_map_lookup(map, 0x2000), "void Cache.put(int)");
    assert_null(perf_map_lookup(map, 0x1010));
    assert_null(perf_map_lookup(map, 0xfff));
}

static void waits_for_the_end_of_a_line(void **state)
{
    (void)state;
    assert_int_equal(append("1000 10 ha"), 0);
    assert_null(perf_map_lookup(map, 0x1000));
    assert_int_equal(append("lf\n"), 0);
    assert_string_equal(perf_map_lookup(map, 0x1000), "half");
}

static void counts_and_skips_malformed_lines(void **state)
{
    (void)state;
    AUTO_FREE char *endless = xformat("1000 10 %0200000d\n", 0);
    assert_int_equal(append("words\n1000\n1000 10\n-1 10 a\nffffffffffffffff 2 a\n"
                            "11111111111111111 1 a\n"),
                     6);
    assert_int_equal(append(endless), 1);
    assert_int_equal(ftruncate(fd, (off_t)1 << 40), 0);
    assert_false(perf_map_is_partial(map));
    append("\n3000 10 good\n");
    assert_true(perf_map_is_partial(map));
    assert_null(perf_map_lookup(map, 0x1000));
    assert_string_equal(perf_map_lookup(map, 0x3000), "good");
}

static void starts_again_when_the_file_shrinks(void **state)
{
    (void)state;
    append("1000 10 from an earlier process\n");
    assert_int_equal(ftruncate(fd, 0), 0);
    append("2000 10 new\n");
    assert_null(perf_map_lookup(map, 0x1000));
    assert_string_equal(perf_map_lookup(map, 0x2000), "new");
}

static void starts_again_when_the_file_is_rewritten(void **state)
{
    (void)state;
    append("1000 10 first\n");
    static const char longer[] = "2000 10 other\n1000 10 again\n", as_long[] = "2000 10 third\n";
    assert_int_equal(pwrite(fd, longer, strlen(longer), 0), strlen(longer));
    assert_null(perf_map_lookup(map, 0x1000));
    assert_int_equal(perf_map_update(map, fd), 0);
    assert_string_equal(perf_map_lookup(map, 0x1000), "again");
    assert_string_equal(perf_map_lookup(map, 0x2000), "other");
    assert_int_equal(pwrite(fd, as_long, strlen(as_long), 0), strlen(as_long));
    assert_int_equal(perf_map_update(map, fd), 0);
    assert_string_equal(perf_map_lookup(map, 0x2000), "third");
}

static void keeps_the_newest_lines_of_a_huge_map(void **state)
{
    (void)state;
    FILE *file = fdopen(dup(fd), "w");
    for (uint64_t line = 1; line <= PERF_MAP_MOST_LINES + 1; line++)
        fprintf(file, "%" PRIx64 " 3f000 f\n", line << 18);
    assert_int_equal(fclose(file), 0);
    assert_int_equal(perf_map_update(map, fd), 0);
    assert_true(perf_map_is_partial(map));
    assert_null(perf_map_lookup(map, 1 << 18));
    assert_string_equal(perf_map_lookup(map, (uint64_t)(PERF_MAP_MOST_LINES + 1) << 18), "f");
}

static void the_newest_of_overlapping_names_wins(void **state)
{
    (void)state;
    enum { COUNT = 500, SPACE = 1 << 24 };
    uint64_t seed = 2, starts[COUNT], sizes[COUNT];
    for (int i = 0; i < COUNT; i++) {
        starts[i] = seeded_below(&seed, SPACE);
        sizes[i] = seeded_below(&seed, UINT64_C(1) << seeded_below(&seed, 22));
        dprintf(fd, "%" PRIx64 " %" PRIx64 " %d\n", starts[i], sizes[i], i);
    }
    assert_int_equal(perf_map_update(map, fd), 0);
    for (int round = 0; round < 5000; round++) {
        uint64_t address = seeded_below(&seed, SPACE);
        int newest = COUNT - 1;
        while (newest >= 0 && address - starts[newest] >= sizes[newest])
            newest--;
        const char *name = perf_map_lookup(map, address);
        assert_int_equal(name ? strtol(name, NULL, 10) : -1, newest);
    }
}

static void damage_does_not_reach_later_lines(void **state)
{
    (void)state;
    uint64_t seed = 3;
    for (int round = 0; round < 3000; round++) {
        char text[] = "7f001000 1a0 LazyCompile:~f a.js:1\n0xffffffffffffff00 0xff g\n";
        seeded_damage(&seed, text, sizeof text - 1, 8);
        assert_int_equal(write(fd, text, sizeof text - 1), sizeof text - 1);
        AUTO_FREE char *line = xformat("\n5000 8 %d\n", round);
        append(line);
        assert_int_equal(strtol(perf_map_lookup(map, 0x5000), NULL, 10), round);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(reads_the_forms_that_runtimes_write, start, finish),
        cmocka_unit_test_setup_teardown(waits_for_the_end_of_a_line, start, finish),
        cmocka_unit_test_setup_teardown(counts_and_skips_malformed_lines, start, finish),
        cmocka_unit_test_setup_teardown(starts_again_when_the_file_shrinks, start, finish),
        cmocka_unit_test_setup_teardown(starts_again_when_the_file_is_rewritten, start, finish),
        cmocka_unit_test_setup_teardown(keeps_the_newest_lines_of_a_huge_map, start, finish),
        cmocka_unit_test_setup_teardown(the_newest_of_overlapping_names_wins, start, finish),
        cmocka_unit_test_setup_teardown(damage_does_not_reach_later_lines, start, finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
