/* Finds ways into a function by their bytes alone, which mean the same wherever decoding starts. */
#include <string.h>

#include "common/memory.h"
#include "tracer/arch/code.h"

bool code_next_long_jump(struct code_span *text, struct long_jump *jump)
{
    for (uint64_t at = 0; at + CODE_JUMP_SIZE <= text->size; at++) {
        const uint8_t *bytes = text->bytes + at;
        bool conditional = bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80;
        uint64_t end = at + CODE_JUMP_SIZE + conditional;
        if ((!conditional && bytes[0] != 0xe9) || end > text->size)
            continue;
        int32_t distance;
        memcpy(&distance, text->bytes + end - sizeof distance, sizeof distance);
        *jump = (struct long_jump){.from = text->address + at,
                                   .to = text->address + end + (uint64_t)(int64_t)distance,
                                   .conditional = conditional};
        *text = (struct code_span){bytes + 1, jump->from + 1, text->size - at - 1};
        return true;
    }
    return false;
}

uint64_t code_padding_before(struct code_span text, uint64_t function)
{
    /* Every form of nop that assemblers pad with ends in one of these. */
    static const struct {
        size_t size;
        uint8_t bytes[8];
    } nops[] = {
        {1, {0x90}},
        {3, {0x0f, 0x1f, 0x00}},
        {4, {0x0f, 0x1f, 0x40, 0x00}},
        {5, {0x0f, 0x1f, 0x44, 0x00, 0x00}},
        {7, {0x0f, 0x1f, 0x80, 0x00, 0x00, 0x00, 0x00}},
        {8, {0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00}},
    };
    uint64_t before = function - text.address;
    for (size_t i = 0; before <= text.size && i < COUNT_OF(nops); i++)
        if (nops[i].size <= before &&
            memcmp(text.bytes + before - nops[i].size, nops[i].bytes, nops[i].size) == 0)
            return function - nops[i].size;
    return 0;
}

bool code_refers_to(struct code_span text, uint64_t address)
{
    enum { LEA = 0x8d };
    for (uint64_t at = 2; at + sizeof(uint32_t) <= text.size; at++) {
        uint32_t operand, distance = (uint32_t)(address - (text.address + at + sizeof operand));
        memcpy(&operand, text.bytes + at, sizeof operand);
        if (operand == address || (operand == distance && text.bytes[at - 2] == LEA))
            return true;
    }
    return false;
}
