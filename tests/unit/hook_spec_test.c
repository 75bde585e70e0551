#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/containers.h"
#include "tests/unit/seeded.h"
#include "tracer/recorder/hooks/allocators.h"
#include "tracer/recorder/hooks/hook_spec.h"

static struct custom_hook *hooks;
static struct error error;

static int finish(void **state)
{
    (void)state;
    hook_spec_free(hooks);
    hooks = NULL;
    return 0;
}

static void assert_arguments(struct hook hook, int size, int count, int freed)
{
    assert_int_equal(hook.size_arg, size);
    assert_int_equal(hook.count_arg, count);
    assert_int_equal(hook.free_arg, freed);
}

static void names_may_hold_colons_and_offsets(void **state)
{
    (void)state;
    assert_true(hook_spec_parse("arena::Pool::get:size=arg2*arg3", &hooks, &error));
    assert_true(hook_spec_parse("libc++.so.1+0x1aF0:free=arg1", &hooks, &error));
    assert_true(hook_spec_parse("narrow:size=int1*int2", &hooks, &error));
    assert_int_equal(hooks[2].hook.flags, HOOK_NARROW);
    assert_string_equal(hooks[0].name, "arena::Pool::get");
    assert_null(hooks[0].module);
    assert_arguments(hooks[0].hook, 2, 3, 0);
    assert_string_equal(hooks[1].module, "libc++.so.1");
    assert_int_equal(hooks[1].offset, 0x1af0);
}

static void a_realloc_can_be_written_three_ways(void **state)
{
    (void)state;
    const char *specs[] = {"a:free=arg1,size=arg2", "b:size=arg2:free=arg1", "c:free=arg1",
                           "c:size=arg2"};
    for (size_t i = 0; i < COUNT_OF(specs); i++)
        assert_true(hook_spec_parse(specs[i], &hooks, &error));
    assert_false(hook_spec_parse("c:size=arg3", &hooks, &error));
    assert_int_equal(arrlen(hooks), 3);
    FOR_EACH (custom, hooks)
        assert_arguments(custom->hook, 2, 0, 1);
}

static void a_pool_is_named_by_a_call_that_allocates_or_resets(void **state)
{
    (void)state;
    assert_true(hook_spec_parse("get:size=arg2,pool=arg1", &hooks, &error));
    assert_true(hook_spec_parse("clear:reset=arg3", &hooks, &error));
    assert_int_equal(hooks[0].hook.pool_arg, 1);
    assert_int_equal(hooks[1].hook.pool_arg, 3);
    assert_int_equal(hooks[1].hook.result, RESULT_POOL_RESET);
    const char *wrong[] = {"a:pool=arg1",
                           "a:free=arg2,pool=arg1",
                           "a:reset=arg1,size=arg2",
                           "a:size=arg2,reset=arg1",
                           "a:free=arg2,reset=arg1",
                           "a:reset=arg1,pool=arg2"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(hook_spec_parse(wrong[i], &hooks, &error));
}

static void a_damaged_spec_is_refused_or_usable(void **state)
{
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char spec[] = "lib+0x10:free=arg1,size=arg2*arg6";
        seeded_damage(&seed, spec, sizeof spec - 1, 3);
        if (hook_spec_parse(spec, &hooks, &error)) {
            struct hook hook = hooks[0].hook;
            assert_true(*hooks[0].name && (hook.size_arg || hook.free_arg));
            assert_true(hook.size_arg <= 6 && hook.count_arg <= 6 && hook.free_arg <= 6);
        } else {
            assert_null(hooks);
        }
        finish(state);
    }
}

static void allocators_are_known_by_name(void **state)
{
    (void)state;
    struct allocator_match match;
    const struct elf_function functions[] = {
        {.name = "tc_malloc_size"}, {.name = "pool_mallocx"},    {.name = "tc_version"},
        {.name = "mi_heap_malloc"}, {.name = "mi_process_init"}, {.name = "_rjem_mallocx"},
        {.name = "_rjem_sdallocx"}};
    struct families set = families_find(functions, 2);
    assert_false(allocators_match("tc_new", &set, &match));
    set = families_find(functions, COUNT_OF(functions));
    assert_true(allocators_match("tc_new", &set, &match));
    assert_true(allocators_match("mi_heap_recalloc_aligned_at", &set, &match));
    assert_arguments(match.hook, 4, 3, 2);
    assert_true(allocators_match("_rjem_rallocx", &set, &match));
    assert_arguments(match.hook, 2, 0, 1);
    assert_true(allocators_match("_ZdaPvmSt11align_val_t", &set, &match));
    assert_string_equal(match.api, "operator delete[]");
    const char *others[] = {"_ZnwmPv",        "_ZdlPvS_",    "mi_heap_new",
                            "pool_mallocx",   "malloc.cold", "mi_malloc_size",
                            "tc_malloc_size", "mallocx",     "malloc_trim"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (allocators_match(others[i], &set, &match))
            fail_msg("%s is no allocator", others[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(names_may_hold_colons_and_offsets, finish),
        cmocka_unit_test_teardown(a_realloc_can_be_written_three_ways, finish),
        cmocka_unit_test(a_damaged_spec_is_refused_or_usable),
        cmocka_unit_test_teardown(a_pool_is_named_by_a_call_that_allocates_or_resets, finish),
        cmocka_unit_test(allocators_are_known_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
