/* Repeatable random input for property tests. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A number below `limit`, from the generator whose state is `*seed` (splitmix64). */
static inline uint64_t seeded_below(uint64_t *seed, uint64_t limit)
{
    uint64_t bits = *seed += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return limit ? (bits ^ bits >> 31) % limit : 0;
}

/* Overwrites up to `most` bytes, some with any value and some with another byte of the input. */
static inline void seeded_damage(uint64_t *seed, char *bytes, size_t size, size_t most)
{
    for (size_t left = 1 + seeded_below(seed, most); left > 0; left--) {
        char value = (char)seeded_below(seed, 256);
        if (seeded_below(seed, 2))
            value = bytes[seeded_below(seed, size)];
        bytes[seeded_below(seed, size)] = value;
    }
}
