/* The kinds of block, which are counted apart, and how they are sampled. Freestanding. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum kind { KIND_HEAP, KIND_MMAP, KIND_CUSTOM, KIND_COUNT };

/*
 * A sample says with which interval it was drawn by a scale: 0 for the recording's own interval,
 * and otherwise for a power of two.
 */
enum { SAMPLE_SCALE_SHIFT = 5, SAMPLE_MOST_SCALE = 31 };

static inline uint64_t sample_interval(uint64_t own_interval, unsigned scale)
{
    return scale ? UINT64_C(1) << (scale + SAMPLE_SCALE_SHIFT) : own_interval;
}

/* Mappings are few, and are freed in parts, so each is recorded even when the rest is sampled. */
static inline bool kind_is_sampled(int64_t sample_bytes, enum kind kind)
{
    return sample_bytes && kind != KIND_MMAP;
}
