/* Reads many words of an image quickly, by remembering the mapping of the last one. */
#pragma once

#include "tracer/scan/image/image.h"

/* Begin with `{.image = image}`. */
struct image_cursor {
    const struct image *image;
    uint64_t start, size;
    const uint8_t *bytes;
};

/* The image's copy of the byte at `address`, or NULL. The rest of its page follows it. */
static inline const void *cursor_at(struct image_cursor *cursor, uint64_t address)
{
    if (address - cursor->start >= cursor->size) {
        const struct image_mapping *mapping = image_find(cursor->image, address);
        if (!mapping || !mapping->bytes)
            return NULL;
        cursor->start = mapping->start;
        cursor->size = mapping->end - mapping->start;
        cursor->bytes = mapping->bytes;
    }
    return cursor->bytes + (address - cursor->start);
}

/* As image_word. */
static inline uint64_t cursor_word(struct image_cursor *cursor, uint64_t address)
{
    const uint64_t *word = address % 8 ? NULL : cursor_at(cursor, address);
    return word ? *word : 0;
}

/* The `size` bytes at `address` as a number, if they lie within one aligned word; or 0. */
static inline uint64_t cursor_number(struct image_cursor *cursor, uint64_t address, unsigned size)
{
    uint64_t word = cursor_word(cursor, address & ~(uint64_t)7) >> address % 8 * 8;
    return size < 8 ? word & (((uint64_t)1 << size * 8) - 1) : word;
}
