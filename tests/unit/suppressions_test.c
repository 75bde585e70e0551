#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fnmatch.h>
#include <string.h>

#include "common/containers.h"
#include "common/lines.h"
#include "common/pattern.h"
#include "db/analysis/suppress.h"
#include "db/read/suppressions.h"
#include "tests/unit/seeded.h"

/* Expects the patterns joined by '|', or the start of the message. */
#define EXPECT(literal, expected) expect(literal, sizeof(literal) - 1, expected)

static void expect(const char *bytes, size_t size, const char *expected)
{
    char **patterns = NULL, joined[256] = "";
    struct error error;
    if (suppressions_parse("f", bytes, size, &patterns, &error)) {
        FOR_EACH (pattern, patterns)
            stpcpy(stpcpy(joined + strlen(joined), *joined ? "|" : ""), *pattern);
        assert_string_equal(joined, expected);
    } else {
        error.message[strlen(expected)] = '\0';
        assert_string_equal(error.message, expected);
    }
    lines_free(patterns);
}

static void reads_files_as_people_save_them(void **state)
{
    (void)state;
    EXPECT("", "");
    EXPECT("leak:a\nleak:b", "a|b");
    EXPECT("\xef\xbb\xbfleak:a\r\n\r\n# known\r\nleak:b\r\n\x1a", "a|b");
    EXPECT("leak:a\rleak:b\rleak:a\r", "a|b");
    EXPECT(" \tLeak : operator new \xc2\xa0 # why\n", "operator new");
    EXPECT("leak:{lambda()#1}\n", "{lambda()#1}");
    EXPECT("\xff\xfel\0e\0a\0k\0:\0\xe9\0\x3d\xd8\x00\xde\r\0\n\0", "é😀");
    EXPECT("\xfe\xff\0l\0e\0a\0k\0:\0z", "z");
}

static void refuses_what_it_cannot_mean(void **state)
{
    (void)state;
    EXPECT("leak:a\r\n\r\nmy_function\r\n", "f, line 3: 'my_function' is not a suppression");
    EXPECT("leak: # all\n", "f, line 1: the pattern is empty");
    EXPECT("{\n name\n Memcheck:Leak\n}\n", "f, line 1: this is valgrind's format");
    EXPECT("leak:a\0b", "cannot read suppressions from f: it is not text");
}

static void fill(uint64_t *seed, char *text, const char *letters)
{
    size_t length = seeded_below(seed, 7);
    for (size_t i = 0; i < length; i++)
        text[i] = letters[seeded_below(seed, strlen(letters))];
    text[length] = '\0';
}

static void matches_as_the_equivalent_glob_does(void **state)
{
    (void)state;
    uint64_t seed = 4;
    for (int round = 0; round < 50000; round++) {
        char body[8], text[8];
        fill(&seed, body, "ab*");
        fill(&seed, text, "ab");
        bool at_start = seeded_below(&seed, 2), at_end = seeded_below(&seed, 2);
        AUTO_FREE char *pattern = xformat("%s%s%s", at_start ? "^" : "", body, at_end ? "$" : "");
        AUTO_FREE char *glob = xformat("%s%s%s", at_start ? "" : "*", body, at_end ? "" : "*");
        assert_int_equal(pattern_find(pattern, text), fnmatch(glob, text, 0) == 0);
    }
}

static void a_sanitizers_names_match_ours(void **state)
{
    (void)state;
    assert_true(suppress_matches_function("int leak<int>", "leak<int>(int)"));
    assert_true(
        suppress_matches_function("^std::map<int, long> a::f<int>(int)$", "a::f<int>(int)"));
    assert_true(suppress_matches_function("void (anonymous namespace)::f<1>()",
                                          "(anonymous namespace)::f<1>()"));
    assert_true(suppress_matches_function("Box<Box<int>>::put", "Box<Box<int> >::put(int)"));
    assert_true(suppress_matches_function("app::load::h0123456789abcdef", "app::load"));
    assert_false(suppress_matches_function("int leak<int>", "other_leak<int>(int)"));
    assert_false(suppress_matches_function("operator new", "new_session()"));
    assert_false(suppress_matches_function("f(unsigned int)", "int_table()"));
    assert_false(suppress_matches_function("a?c", "abc"));
}

static void damage_gives_patterns_or_a_message(void **state)
{
    (void)state;
    uint64_t seed = 5;
    for (int round = 0; round < 20000; round++) {
        char text[] = "\xff\xfe\xef\xbb\xbf# note\r\nleak:^a*b$ # why\n\n leak:\xc2\xa0z\n";
        size_t skipped = seeded_below(&seed, 2) * 2;
        seeded_damage(&seed, text, sizeof text - 1, 4);
        char **patterns = NULL;
        struct error error = {""};
        bool ok = suppressions_parse("f", text + skipped,
                                     seeded_below(&seed, sizeof text - skipped), &patterns, &error);
        assert_int_equal(ok, !*error.message);
        FOR_EACH (pattern, patterns)
            assert_true(**pattern && !strpbrk(*pattern, "\r\n"));
        lines_free(patterns);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_files_as_people_save_them),
        cmocka_unit_test(refuses_what_it_cannot_mean),
        cmocka_unit_test(matches_as_the_equivalent_glob_does),
        cmocka_unit_test(a_sanitizers_names_match_ours),
        cmocka_unit_test(damage_gives_patterns_or_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
