/*
 * An operator new that keeps a header before each block. Each step calls it and operator delete,
 * and also does what the compiler makes of either when it inlines that.
 */
#include <new>

#include "tests/targets/target.h"

enum { HEADER = 16, BLOCKS = 20 };

static inline __attribute__((always_inline)) void *inlined_new(size_t size)
{
    return static_cast<char *>(keep(malloc(size + HEADER))) + HEADER;
}

static inline __attribute__((always_inline)) void inlined_delete(void *block)
{
    free(static_cast<char *>(block) - HEADER);
}

FRAME void *operator new(size_t size)
{
    return inlined_new(size);
}

FRAME void operator delete(void *block) noexcept
{
    inlined_delete(block);
}

FRAME void operator delete(void *block, size_t) noexcept
{
    inlined_delete(block);
}

/* Makes 80 blocks of 8,320 bytes in all, and leaves 20 of 2,000. */
extern "C" FRAME void mix_layers(void)
{
    void *blocks[BLOCKS][4];
    for (auto &four : blocks)
        for (int i = 0; i < 4; i++)
            four[i] = keep(i == 0 ? inlined_new(100) : operator new(100));
    for (auto &four : blocks) {
        operator delete(four[0]);
        inlined_delete(four[1]);
        operator delete(four[2]);
    }
}

int main()
{
    do
        mix_layers();
    while (wait_for_test());
}
