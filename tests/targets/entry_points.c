/* Calls each heap function of glibc in each way. No two functions here ask for the same size. */
#include <malloc.h>

#include "tests/targets/target.h"

/* Makes three blocks with this call, and frees two of them. */
#define SITE(name, call)                                                                           \
    static FRAME void name(void)                                                                   \
    {                                                                                              \
        void *blocks[3];                                                                           \
        for (int i = 0; i < 3; i++)                                                                \
            blocks[i] = keep(call);                                                                \
        free(blocks[0]);                                                                           \
        free(blocks[1]);                                                                           \
    }

static void *(*volatile allocator)(size_t) = malloc;

#ifdef __clang__
#define TAIL_CALLER __attribute__((noinline))
#else
#define TAIL_CALLER __attribute__((noipa))
#endif

static TAIL_CALLER void *jump_to_malloc(size_t size)
{
    return malloc(size);
}

SITE(by_malloc, malloc(11))
SITE(by_calloc, calloc(4, 3))
SITE(by_realloc, realloc(NULL, 13))
SITE(by_reallocarray, reallocarray(NULL, 7, 2))
SITE(by_aligned_alloc, aligned_alloc(64, 128))
SITE(by_memalign, memalign(256, 16))
SITE(by_valloc, valloc(17))
SITE(by_pvalloc, pvalloc(18))
SITE(by_pointer, allocator(19))
SITE(by_tail_call, jump_to_malloc(20))
SITE(of_no_size, malloc(0))
SITE(of_large_size, malloc(5000000))

static FRAME void by_posix_memalign(void)
{
    void *blocks[3];
    for (int i = 0; i < 3; i++)
        CHECK(posix_memalign(&blocks[i], 128, 15) == 0 && (uintptr_t)blocks[i] % 128 == 0);
    free(blocks[0]);
    free(blocks[1]);
}

__attribute__((constructor)) static FRAME void in_constructor(void)
{
    keep(malloc(21));
}

__attribute__((destructor)) static FRAME void in_destructor(void)
{
    keep(malloc(22));
}

static inline __attribute__((always_inline)) void inlined_inner(void)
{
    keep(malloc(23)); /* the inlined call */
}

static inline __attribute__((always_inline)) void inlined_outer(void)
{
    inlined_inner(); /* inner is inlined here */
}

static FRAME void around_inlined(void)
{
    inlined_outer(); /* outer is inlined here */
}

static FRAME void failing(void *survivor)
{
    void *unchanged = survivor;
    errno = 0;
    CHECK(!malloc(impossible_size()) && errno == ENOMEM);
    CHECK(!calloc(impossible_size(), 8));
    CHECK(!realloc(keep(survivor), impossible_size()));
    CHECK(!reallocarray(keep(survivor), impossible_size(), 8));
    /* This product wraps around to zero, which must not be taken for a free. */
    CHECK(!reallocarray(keep(survivor), impossible_size() + 1, 4));
    CHECK(!memalign(64, impossible_size()));
    CHECK(posix_memalign(&unchanged, 3, 100) == EINVAL && unchanged == survivor);
    CHECK(posix_memalign(&unchanged, 64, impossible_size()) == ENOMEM);
    free(NULL);
}

static FRAME void *survives_failed_realloc(void)
{
    return keep(malloc(24));
}

static FRAME void resizing(void)
{
    void *block = keep(malloc(100));
    block = keep(realloc(block, 90)); /* stays where it is */
    block = keep(realloc(block, 300000));
    block = keep(reallocarray(block, 1000, 600));
    CHECK(!realloc(block, 0));
}

static FRAME void release(void *block)
{
    free(block);
}

static FRAME void freed_elsewhere(void)
{
    void *block = keep(malloc(25));
    say("%ju", (uintmax_t)(uintptr_t)block);
    release(block);
}

int main(void)
{
    by_malloc();
    by_calloc();
    by_realloc();
    by_reallocarray();
    by_posix_memalign();
    by_aligned_alloc();
    by_memalign();
    by_valloc();
    by_pvalloc();
    by_pointer();
    by_tail_call();
    of_no_size();
    of_large_size();
    around_inlined();
    failing(survives_failed_realloc());
    resizing();
    freed_elsewhere();
    return 0;
}
