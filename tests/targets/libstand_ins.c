/*
 * Has the functions of allocators that Debian lacks, all over one simple pool: snmalloc, rpmalloc,
 * Google's tcmalloc, and jemalloc under two prefixes at once. use_stand_ins() calls them.
 */
#include "tests/targets/target.h"

static char pool[1 << 20] __attribute__((aligned(16)));
static volatile size_t used, freed;

static inline void *take(size_t size)
{
    return pool + (used += (size + 31) / 16 * 16);
}

struct sized {
    void *block;
    size_t size;
};

/* clang-format off */
FRAME void *sn_rust_alloc(size_t alignment, size_t size) { return take(size + alignment); }
FRAME void *sn_rust_realloc(void *block, size_t alignment, size_t old, size_t size) { freed += old + !block; return take(size + alignment); }
FRAME void sn_rust_dealloc(void *block, size_t alignment, size_t size) { freed += alignment + size + !block; }

FRAME void *rpmalloc(size_t size) { return take(size); }
FRAME void rpfree(void *block) { freed += !block; }
FRAME void *rpmalloc_heap_alloc(void *heap, size_t size) { return take(size + !heap); }
FRAME void rpmalloc_heap_free_all(void *heap) { freed += !heap; }

FRAME struct sized __size_returning_new(size_t size) { return (struct sized){take(size), size + 1}; }
FRAME void sdallocx(void *block, size_t size, int flags) { freed += size + flags + !block; }
FRAME size_t nallocx(size_t size, int flags) { return size + flags; }

FRAME void *je_mallocx(size_t size, int flags) { return take(size + flags); }
FRAME void je_dallocx(void *block, int flags) { freed += flags + !block; }
FRAME void *_rjem_mallocx(size_t size, int flags) { return take(size + flags); }
FRAME void _rjem_sdallocx(void *block, size_t size, int flags) { freed += size + flags + !block; }

/* No allocator, though it has one name like jemalloc's. */
FRAME void *pool_mallocx(void *from, size_t size) { return take(size + !from); }
/* clang-format on */

/* Makes 9 blocks of 4,500 bytes in all, and leaves one of 900. */
static FRAME void use_stand_ins(void)
{
    sn_rust_dealloc(keep(sn_rust_realloc(keep(sn_rust_alloc(8, 100)), 8, 100, 200)), 8, 200);
    rpfree(keep(rpmalloc(300)));
    keep(rpmalloc_heap_alloc(pool, 400));
    keep(rpmalloc_heap_alloc(pool, 500));
    rpmalloc_heap_free_all(pool);
    struct sized sized = __size_returning_new(600);
    CHECK(sized.size == 601);
    sdallocx(sized.block, 600, 0);
    je_dallocx(keep(je_mallocx(700, 0)), 0);
    _rjem_sdallocx(keep(_rjem_mallocx(800, 0)), 800, 0);
    keep(_rjem_mallocx(900, 0));
    keep(pool_mallocx(pool, 1000));
}

__attribute__((constructor)) static void start(void)
{
    use_stand_ins();
}
