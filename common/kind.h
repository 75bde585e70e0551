/* The kinds of block, which are counted apart from each other. Freestanding. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum kind { KIND_HEAP, KIND_MMAP, KIND_CUSTOM, KIND_COUNT };

/* Mappings are few, and are freed in parts, so each is recorded even when the rest is sampled. */
static inline bool kind_is_sampled(int64_t sample_bytes, enum kind kind)
{
    return sample_bytes && kind != KIND_MMAP;
}
