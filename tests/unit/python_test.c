#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "common/memory.h"
#include "tests/unit/seeded.h"
#include "tracer/arch/code.h"
#include "tracer/recorder/python/lines.h"
#include "tracer/recorder/python/scopes.h"

static int line_at(enum line_format format, const char *bytes, size_t size, int64_t offset)
{
    return line_table_find(&(struct line_table){format, 1000, (uint8_t *)bytes, size}, offset);
}

#define LINE_AT(format, bytes, offset) line_at(format, bytes, sizeof(bytes) - 1, offset)

static void lines_step_far_and_backwards_in_3_9(void **state)
{
    (void)state;
#define LNOTAB "\x00\x01\x06\x7f\x00\x49\xff\x00\x2d\xfe"
    assert_int_equal(LINE_AT(LINES_LNOTAB, LNOTAB, -1), 1000);
    assert_int_equal(LINE_AT(LINES_LNOTAB, LNOTAB, 4), 1001);
    assert_int_equal(LINE_AT(LINES_LNOTAB, LNOTAB, 6), 1201);
    assert_int_equal(LINE_AT(LINES_LNOTAB, LNOTAB, 304), 1201);
    assert_int_equal(LINE_AT(LINES_LNOTAB, LNOTAB, 306), 1199);
}

static void some_code_has_no_line_in_3_10(void **state)
{
    (void)state;
#define RANGES "\x06\x01\x00\x7f\x04\x49\x02\x80\x02\xfe"
    assert_int_equal(LINE_AT(LINES_RANGES, RANGES, 4), 1001);
    assert_int_equal(LINE_AT(LINES_RANGES, RANGES, 6), 1201);
    assert_int_equal(LINE_AT(LINES_RANGES, RANGES, 10), 0);
    assert_int_equal(LINE_AT(LINES_RANGES, RANGES, 12), 1199);
    assert_int_equal(LINE_AT(LINES_RANGES, RANGES, 14), 0);
}

static void every_form_of_location_is_read(void **state)
{
    (void)state;
    /* Short; one line on; no columns, 200 on; none; long, 2 back and of two instructions. */
#define LOCATIONS                                                                                  \
    "\x80\x00"                                                                                     \
    "\xd8\x04\x08"                                                                                 \
    "\xe8\x50\x06"                                                                                 \
    "\xf8"                                                                                         \
    "\xf1\x05\x00\x01\x02"
    const int expected[] = {1000, 1001, 1201, 0, 1199, 1199, 0};
    for (int i = 0; i < (int)COUNT_OF(expected); i++)
        assert_int_equal(LINE_AT(LINES_LOCATIONS, LOCATIONS, i * INT64_C(2)), expected[i]);
}

static void any_bytes_give_a_line_or_none(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        size_t size = 1 + seeded_below(&seed, 40);
        AUTO_FREE char *bytes = xcalloc(size, 1);
        seeded_damage(&seed, bytes, size, size * 3);
        enum line_format format = (enum line_format)seeded_below(&seed, 3);
        assert_true(line_at(format, bytes, size, (int64_t)seeded_below(&seed, 400)) >= 0);
    }
}

static const char source[] = "\xef\xbb\xbf" /* 1 */ "class Cache(dict):\r\n"
                             /*  2 */ "    '''A string with\n"
                             /*  3 */ "def inside(): \\''' it'''\n"
                             /*  4 */ "# a comment (\n"
                             /*  5 */ "\n"
                             /*  6 */ "    @timed(lambda: 1,\n"
                             /*  7 */ "unit='(')\n"
                             /*  8 */ "    async def put(self):\n"
                             /*  9 */ "        total = 1 + \\\n"
                             /* 10 */ "2\n"
                             /* 11 */ "        class Entry:\n"
                             /* 12 */ "            def size(self): return [x for x in self]\n"
                             /* 13 */ "        return (key for key in self)\n"
                             /* 14 */ "def main(key=lambda: 0):\n"
                             /* 15 */ "    pass";

static void names_are_qualified_from_the_source(void **state)
{
    (void)state;
    static const struct {
        int line;
        const char *name, *qualified;
    } cases[] = {
        {1, "<module>", "<module>"},
        {1, "Cache", "Cache"},
        {6, "put", "Cache.put"},
        {6, "<lambda>", "Cache.<lambda>"},
        {12, "size", "Cache.put.<locals>.Entry.size"},
        {12, "<listcomp>", "Cache.put.<locals>.Entry.size.<locals>.<listcomp>"},
        {13, "<genexpr>", "Cache.put.<locals>.<genexpr>"},
        {14, "main", "main"},
        {14, "<lambda>", "<lambda>"},
        /* The file has changed since it was compiled. */
        {12, "get", "get"},
        {9, "<lambda>", "<lambda>"},
        {99, "put", "put"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *qualified = scopes_qualify(source, cases[i].line, cases[i].name);
        assert_string_equal(qualified, cases[i].qualified);
    }
}

static void a_damaged_source_keeps_the_bare_name_at_the_end(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        AUTO_FREE char *damaged = xstrdup(source);
        seeded_damage(&seed, damaged, sizeof source - 1, 8);
        AUTO_FREE char *name = scopes_qualify(damaged, (int)seeded_below(&seed, 17), "size");
        assert_string_equal(name + strlen(name) - strlen("size"), "size");
    }
}

#define SPAN(bytes) ((struct code_span){(const uint8_t *)(bytes), 0x1000, sizeof(bytes) - 1})

static void only_a_nop_leads_into_a_function(void **state)
{
    (void)state;
    assert_int_equal(code_padding_before(SPAN("\xc3\x66\x90\x55"), 0x1003), 0x1002);
    assert_int_equal(code_padding_before(SPAN("\x66\x2e\x0f\x1f\x84\0\0\0\0\0\x55"), 0x100a),
                     0x1002);
    assert_int_equal(code_padding_before(SPAN("\xc3\xcc\xcc\x55"), 0x1003), 0);
    assert_int_equal(code_padding_before(SPAN("\xe9\0\0\0\0\x55"), 0x1005), 0);
    assert_int_equal(code_padding_before(SPAN("\x55"), 0x1000), 0);
}

static void jumps_and_references_are_found(void **state)
{
    (void)state;
    struct code_span text = SPAN("\x0f\x84\x10\0\0\0\xe9\xf5\xff\xff\xff\x0f\x84\0\0\0");
    struct long_jump jump;
    assert_true(code_next_long_jump(&text, &jump) && jump.conditional && jump.to == 0x1016);
    assert_true(code_next_long_jump(&text, &jump) && !jump.conditional);
    assert_true(jump.from == 0x1006 && jump.to == 0x1000);
    assert_false(code_next_long_jump(&text, &jump));

    assert_true(code_refers_to(SPAN("\x48\x8d\x05\x19\0\0\0"), 0x1020));
    assert_true(code_refers_to(SPAN("\x48\x3d\x20\x10\0\0"), 0x1020));
    assert_false(code_refers_to(SPAN("\x90\x90\xe8\x19\0\0\0"), 0x1020));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_step_far_and_backwards_in_3_9),
        cmocka_unit_test(some_code_has_no_line_in_3_10),
        cmocka_unit_test(every_form_of_location_is_read),
        cmocka_unit_test(any_bytes_give_a_line_or_none),
        cmocka_unit_test(names_are_qualified_from_the_source),
        cmocka_unit_test(a_damaged_source_keeps_the_bare_name_at_the_end),
        cmocka_unit_test(only_a_nop_leads_into_a_function),
        cmocka_unit_test(jumps_and_references_are_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
