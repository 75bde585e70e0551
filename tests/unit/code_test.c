#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/seeded.h"
#include "tracer/arch/code.h"

enum { NOP = 0x90, BASE = 0x400000, ENTRY = 0x300000 };

static void a_long_jump_is_found_at_any_offset(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 4000; round++) {
        size_t length = seeded_below(&seed, 2) ? 5 : 6;
        size_t size = length + 1 + seeded_below(&seed, 60);
        size_t end = length + 1 + seeded_below(&seed, size - length);
        uint64_t into = seeded_below(&seed, CODE_JUMP_SIZE + 1);
        uint8_t *bytes = memset(malloc(size), NOP, size);
        memcpy(bytes + end - length, length == 5 ? "\xe9" : "\x0f\x85", length - 4);
        memcpy(bytes + end - 4, &(uint32_t){(uint32_t)(ENTRY + into - (BASE + end))}, 4);

        bool entered[2] = {0};
        code_find_long_jumps((struct code_span){bytes, BASE, size},
                             (uint64_t[]){ENTRY - 16384, ENTRY}, 2, entered);
        assert_false(entered[0]);
        assert_int_equal(entered[1], into > 0 && into < CODE_JUMP_SIZE);
        free(bytes);
    }
}

static void a_short_jump_forwards_only_if_there_is_no_room_after_it(void **state)
{
    (void)state;
    const uint8_t tight[] = {0xeb, 0x10, 0x53, 0x55, 0x53}, padded[] = {0xeb, 0x10, NOP, NOP, NOP};
    assert_int_equal(code_short_forward((struct code_span){tight, BASE, 5}), BASE + 0x12);
    assert_int_equal(code_short_forward((struct code_span){padded, BASE, 5}), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_jump_is_found_at_any_offset),
        cmocka_unit_test(a_short_jump_forwards_only_if_there_is_no_room_after_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
