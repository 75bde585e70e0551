#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fnmatch.h>
#include <string.h>

#include "common/memory.h"
#include "common/pattern.h"
#include "db/read/names.h"
#include "db/read/shorten.h"
#include "tests/unit/seeded.h"

static const char *const shortened[][2] = {
    {"void Order.<init>(java.lang.String)", "Order.<init>"},
    {"void java.util.Locale.<clinit>()", "java.util.Locale.<clinit>"},
    {"py::<module>:<string>", "py::<module>:<string>"},
    {"main", "main"},
    {"Shop::open(char const*) const", "Shop::open"},
    {"void std::vector<int, std::allocator<int> >::_M_realloc_insert<int>(int*, int&&)",
     "std::vector<>::_M_realloc_insert<>"},
    {"(anonymous namespace)::load[abi:cxx11](int)", "load"},
    {"std::__cxx11::list<int>::clear()", "std::list<>::clear"},
    {"step__1::run()", "step__1::run"},
    {"operator new(unsigned long)", "operator new"},
    {"std::ostream& operator<< <char>(std::ostream&, Box<char>)", "operator<<<>"},
    {"std::operator>><char, std::allocator<char> >(std::istream&)", "std::operator>><>"},
    {"Task::operator()(int) &&", "Task::operator()"},
    {"run(int)::{lambda(int)#1}::operator()(int) const", "run::{lambda#1}::operator()"},
    {"alloc::raw_vec::RawVec<T,A>::grow_one::h0123456789abcdef",
     "alloc::raw_vec::RawVec<>::grow_one"},
    {"JS:*grow /srv/app.js:3:14", "JS:*grow /srv/app.js:3:14"},
    {"broken<(", "broken<("},
};

static void names_lose_types_and_parameters(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(shortened); i++) {
        AUTO_FREE char *brief = shorten_name(shortened[i][0]);
        assert_string_equal(brief, shortened[i][1]);
    }
}

static void a_damaged_name_never_grows(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (size_t round = 0; round < 50000; round++) {
        AUTO_FREE char *name = xstrdup(shortened[round % COUNT_OF(shortened)][0]);
        seeded_damage(&seed, name, strlen(name), 4);
        AUTO_FREE char *brief = shorten_name(name);
        assert_true(strlen(brief) <= strlen(name));
    }
}

static void patterns_match_as_globs_do(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < 50000; round++) {
        char pattern[7] = "", text[7] = "";
        for (uint64_t i = seeded_below(&seed, sizeof pattern); i-- > 0;)
            pattern[i] = "ab*?"[seeded_below(&seed, 4)];
        for (uint64_t i = seeded_below(&seed, sizeof text); i-- > 0;)
            text[i] = "ab*"[seeded_below(&seed, 3)];
        assert_int_equal(pattern_match(pattern, text), fnmatch(pattern, text, 0) == 0);
    }
}

static void wrappers_are_known_by_name(void **state)
{
    (void)state;
    assert_true(names_is_wrapper("std::vector<>::push_back"));
    assert_true(names_is_wrapper("alloc::raw_vec::finish_grow"));
    assert_true(names_is_wrapper("zmalloc_usable"));
    assert_true(names_is_wrapper("g_malloc0"));
    assert_false(names_is_wrapper("shop::alloc::order"));
    assert_false(names_is_wrapper("xmalloc_test"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_lose_types_and_parameters),
        cmocka_unit_test(a_damaged_name_never_grows),
        cmocka_unit_test(patterns_match_as_globs_do),
        cmocka_unit_test(wrappers_are_known_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
