/* Reads little-endian numbers from bytes that may be damaged, and never past their end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Once a read has run past the end, `failed` is set and every read gives 0. */
struct reader {
    const uint8_t *next;
    size_t left;
    bool failed;
};

/* Takes the next `size` bytes, as a reader of their own. */
static inline struct reader reader_take(struct reader *reader, uint64_t size)
{
    if (reader->failed || size > reader->left)
        return *reader = (struct reader){.failed = true};
    struct reader part = {.next = reader->next, .left = size};
    if (size > 0)
        reader->next += size;
    reader->left -= size;
    return part;
}

static inline uint64_t reader_number(struct reader *reader, size_t size)
{
    struct reader bytes = reader_take(reader, size);
    uint64_t number = 0;
    while (bytes.left > 0)
        number = number << 8 | bytes.next[--bytes.left];
    return number;
}

/* DWARF's numbers of any length, seven bits to a byte. */
static inline uint64_t reader_leb128(struct reader *reader, bool is_signed)
{
    uint64_t number = 0, byte = 0x80;
    unsigned shift = 0;
    for (; byte & 0x80; shift += 7) {
        byte = reader_number(reader, 1);
        if (shift < 64)
            number |= (byte & 0x7f) << shift;
    }
    return is_signed && byte & 0x40 && shift < 64 ? number | ~UINT64_C(0) << shift : number;
}

/* Takes a table that starts with its length. `*offset_size` is 4, or 8 for 64-bit DWARF. */
static inline struct reader reader_take_table(struct reader *reader, size_t *offset_size)
{
    uint64_t length = reader_number(reader, 4);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    return reader_take(reader, length == UINT32_MAX ? reader_number(reader, 8) : length);
}
