#include "tracer/arch/stub.h"

#include <string.h>

/* From stub_pieces.S. */
extern const uint8_t stub_head[], stub_head_frame_opened[], stub_head_frame_closed[],
    stub_head_end[];
extern const uint8_t stub_save_scratch[], stub_restore_scratch[], stub_argument_to_r10[],
    stub_argument_to_r11[], stub_multiply_r10[], stub_narrow_r10[], stub_test_enabled[],
    stub_test_filter[], stub_slow_path_if_set[], stub_find_lane[], stub_shorten_gap[],
    stub_shorten_gap_keeping_scratch[], stub_note_size[], stub_note_old_block[], stub_note_call[],
    stub_forget_call[];
extern const uint16_t stub_references[]; /* where such instructions end, from the head; then 0 */

enum { CACHE_LINE = 64 };

static size_t offset_of(const uint8_t *place)
{
    return (uintptr_t)place - (uintptr_t)stub_head;
}

/* Both work on the last four bytes of the instruction that ends at `end`. */
static int32_t get_operand(const struct stub *stub, size_t end)
{
    int32_t operand;
    memcpy(&operand, stub->bytes + end - sizeof operand, sizeof operand);
    return operand;
}

static void set_operand(struct stub *stub, size_t end, int32_t operand)
{
    memcpy(stub->bytes + end - sizeof operand, &operand, sizeof operand);
}

static void put(struct stub *stub, const uint8_t *piece)
{
    size_t size = piece[0], from = offset_of(piece + 1), to = stub->size;
    memcpy(stub->bytes + to, piece + 1, size);
    stub->size += size;
    for (const uint16_t *reference = stub_references; *reference; reference++) {
        if (*reference <= from || *reference > from + size)
            continue;
        size_t end = *reference - from + to;
        set_operand(stub, end, get_operand(stub, end) + (int32_t)from - (int32_t)to);
    }
}

static void put_for_argument(struct stub *stub, const uint8_t *pieces, unsigned argument)
{
    for (unsigned i = 1; i < argument; i++)
        pieces += 1 + pieces[0];
    put(stub, pieces);
}

static void put_restore(struct stub *stub, const struct stub_plan *plan)
{
    if (plan->keeps_scratch)
        put(stub, stub_restore_scratch);
}

static void put_filter_test(struct stub *stub, const struct stub_plan *plan)
{
    put_for_argument(stub, stub_argument_to_r11, plan->free_arg);
    put(stub, stub_test_filter);
    put_restore(stub, plan);
    put(stub, stub_slow_path_if_set);
}

static void put_size_to_r10(struct stub *stub, const struct stub_plan *plan)
{
    put_for_argument(stub, stub_argument_to_r10, plan->size_arg);
    if (plan->count_arg)
        put_for_argument(stub, stub_multiply_r10, plan->count_arg);
    if (plan->narrow)
        put(stub, stub_narrow_r10);
}

static void put_note_of_call(struct stub *stub, const struct stub_plan *plan)
{
    put_size_to_r10(stub, plan);
    put(stub, stub_note_size);
    if (plan->free_arg) {
        put_for_argument(stub, stub_argument_to_r10, plan->free_arg);
        put(stub, stub_note_old_block);
    }
    put(stub, stub_note_call);
}

static void put_sampling_step(struct stub *stub, const struct stub_plan *plan)
{
    put(stub, stub_find_lane);
    put_size_to_r10(stub, plan);
    put(stub, plan->keeps_scratch ? stub_shorten_gap_keeping_scratch : stub_shorten_gap);
    if (plan->leaf)
        put(stub, stub_forget_call);
    else
        put_note_of_call(stub, plan);
    put_restore(stub, plan);
}

struct stub stub_make(const struct stub_plan *plan)
{
    struct stub stub = {0};
    size_t head_size = offset_of(stub_head_end);
    int32_t below_return_address = (int32_t)plan->frame_size - CPU_CALL_PUSH;
    memcpy(stub.bytes, stub_head, head_size);
    set_operand(&stub, offset_of(stub_head_frame_opened), -below_return_address);
    set_operand(&stub, offset_of(stub_head_frame_closed), below_return_address);

    stub.size = stub.entry = (head_size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    if (plan->keeps_scratch)
        put(&stub, stub_save_scratch);
    if (!plan->samples) {
        put(&stub, stub_test_enabled);
        put_restore(&stub, plan);
        put(&stub, stub_slow_path_if_set);
        return stub;
    }
    if (plan->free_arg)
        put_filter_test(&stub, plan);
    if (plan->size_arg)
        put_sampling_step(&stub, plan);
    return stub;
}
