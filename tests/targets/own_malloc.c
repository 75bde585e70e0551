/* A program with a malloc and free of its own, which the compiler inlines if given -DMAY_INLINE. */
#include "tests/targets/target.h"

#ifdef MAY_INLINE
#define ALLOCATOR __attribute__((always_inline)) inline
#else
#define ALLOCATOR FRAME
#endif

static char pool[1 << 20] __attribute__((aligned(16)));
static volatile size_t used, freed;

ALLOCATOR void *malloc(size_t size)
{
    return pool + (used += (size + 31) / 16 * 16);
}

ALLOCATOR void free(void *block)
{
    freed += !block;
}

int main(void)
{
    free(keep(malloc(100)));
    return 0;
}
