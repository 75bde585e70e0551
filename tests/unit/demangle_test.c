#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "symbolizer/demangle.h"
#include "tests/unit/seeded.h"

static const char *const cases[][2] = {
    {"leak_one", "leak_one"},
    {"", ""},
    {"grow.constprop.0.isra.0", "grow"},
    {"grow.part.12.cold", "grow"},
    {"grow.lto_priv.0", "grow"},
    {"grow.llvm.8213740021", "grow"},
    {"main._omp_fn.0", "main._omp_fn"},
    {"__GI__IO_doallocbuf", "_IO_doallocbuf"},
    {"_Znwm", "operator new(unsigned long)"},
    {"_ZN4shop4openEi.cold", "shop::open(int)"},
    {"_Z4makeIiEPT_v", "make<int>()"},
    {"_Z3runISt8functionIFivEEEvT_", "run<std::function<int ()> >(std::function<int ()>)"},
    {"_ZN4shop5Shelf5stock17h0123456789abcdefE", "shop::Shelf::stock"},
    {"_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE.llvm.123",
     "core::ptr::drop_in_place<u8>"},
    {"_RNvNtCs1234_5named4shop4open", "named::shop::open"},
    {"_Znonsense", "_Znonsense"},
    {"_Random", "_Random"},
};

static void names_read_as_written(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *name = demangle(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
    }
}

static void a_symbol_of_ten_kilobytes_is_demangled(void **state)
{
    (void)state;
    AUTO_FREE char *symbol = xformat("_Z10001f%010000dv", 0);
    AUTO_FREE char *expected = xformat("f%010000d()", 0);
    AUTO_FREE char *name = demangle(symbol);
    assert_string_equal(name, expected);
}

static void a_name_that_doubles_without_end_stays_mangled(void **state)
{
    (void)state;
    char symbol[1024] = "_Z1f1P1QIS_S_E", *end = symbol + strlen(symbol);
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        end += sprintf(end, "S0_IS%c_S%c_E", *digit, *digit);
    AUTO_FREE char *name = demangle(symbol);
    assert_string_equal(name, symbol);
}

static void damaged_symbols_always_give_a_name(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        AUTO_FREE char *symbol = xformat("%s ", cases[seeded_below(&seed, COUNT_OF(cases))][0]);
        seeded_damage(&seed, symbol, strlen(symbol), 3);
        AUTO_FREE char *name = demangle(symbol);
        assert_true(*name || !*symbol);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_read_as_written),
        cmocka_unit_test(a_symbol_of_ten_kilobytes_is_demangled),
        cmocka_unit_test(a_name_that_doubles_without_end_stays_mangled),
        cmocka_unit_test(damaged_symbols_always_give_a_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
