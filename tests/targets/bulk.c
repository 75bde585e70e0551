/*
 * Usage: bulk SCENARIO. Frees blocks in bulk. Each scenario leaves none of the blocks of doomed()
 * live, and all those of spared(). The allocator that it names must be preloaded.
 */
#include <sys/mman.h>

#include "tests/targets/target.h"

#define WEAK __attribute__((weak))
WEAK void *mi_heap_new(void), *mi_heap_malloc(void *heap, size_t size), *mi_malloc(size_t size),
    *mi_heap_realloc(void *heap, void *block, size_t size), *mi_heap_set_default(void *heap),
    *mi_heap_theap(void *heap), *mi_theap_set_default(void *theap);
WEAK void mi_heap_destroy(void *heap), mi_heap_delete(void *heap);
WEAK void *mallocx(size_t size, int flags);
WEAK int mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size),
    mallctlnametomib(const char *name, size_t *numbers, size_t *count),
    mallctlbymib(const size_t *numbers, size_t count, void *old, size_t *old_size, void *new,
                 size_t new_size);

struct tbb_policy {
    void *(*get)(intptr_t id, size_t *size);
    int (*put)(intptr_t id, void *memory, size_t size);
    size_t granularity;
    int version;
    unsigned flags;
};

WEAK int tbb_pool_create(intptr_t id, const struct tbb_policy *policy, void **pool) __asm__(
    "_ZN3rml14pool_create_v1ElPKNS_13MemPoolPolicyEPPNS_10MemoryPoolE");
WEAK void *tbb_pool_malloc(void *pool,
                           size_t size) __asm__("_ZN3rml11pool_mallocEPNS_10MemoryPoolEm");
WEAK bool tbb_pool_reset(void *pool) __asm__("_ZN3rml10pool_resetEPNS_10MemoryPoolE");
WEAK bool tbb_pool_destroy(void *pool) __asm__("_ZN3rml12pool_destroyEPNS_10MemoryPoolE");

enum { BLOCKS = 10, SIZE = 100, ARENA_SIZE = 8192 };

typedef void *allocator(void *pool, size_t size);

static FRAME void doomed(allocator *allocate, void *pool)
{
    for (int i = 0; i < BLOCKS; i++)
        keep(allocate(pool, SIZE));
}

static FRAME void spared(allocator *allocate, void *pool)
{
    for (int i = 0; i < BLOCKS; i++)
        keep(allocate(pool, SIZE));
}

static void *from_malloc(void *unused, size_t size)
{
    (void)unused;
    return malloc(size);
}

static void use_mimalloc(void)
{
    void *destroyed = mi_heap_new(), *deleted = mi_heap_new();
    doomed(mi_heap_malloc, destroyed);
    spared(mi_heap_malloc, deleted);
    mi_heap_destroy(destroyed);
    mi_heap_delete(deleted);

    /* This one is likely to have the address of the last. */
    void *chosen = mi_heap_new();
    void *usual =
        mi_heap_theap ? mi_theap_set_default(mi_heap_theap(chosen)) : mi_heap_set_default(chosen);
    doomed(from_malloc, NULL);
    (mi_heap_theap ? mi_theap_set_default : mi_heap_set_default)(usual);
    spared(from_malloc, NULL);
    mi_heap_destroy(chosen);
}

static void *from_arena(void *arena, size_t size)
{
    enum { NO_CACHE = 1 << 8 };
    return mallocx(size, (int)(*(unsigned *)arena + 1) << 20 | NO_CACHE);
}

static void use_jemalloc(void)
{
    unsigned arenas[3], usual;
    size_t size = sizeof usual, numbers[3], count = COUNT_OF(numbers);
    for (size_t i = 0; i < COUNT_OF(arenas); i++)
        CHECK(mallctl("arenas.create", &arenas[i], &size, NULL, 0) == 0);
    doomed(from_arena, &arenas[0]);
    spared(from_arena, &arenas[1]);
    char name[40];
    snprintf(name, sizeof name, "arena.%u.reset", arenas[0]);
    CHECK(mallctl(name, NULL, NULL, NULL, 0) == 0);

    CHECK(mallctl("thread.tcache.enabled", NULL, NULL, &(bool){false}, sizeof(bool)) == 0);
    CHECK(mallctl("thread.arena", &usual, &size, &arenas[2], size) == 0);
    doomed(from_malloc, NULL);
    CHECK(mallctl("thread.arena", NULL, NULL, &usual, size) == 0);
    spared(from_malloc, NULL);
    CHECK(mallctlnametomib("arena.0.destroy", numbers, &count) == 0);
    numbers[1] = arenas[2];
    CHECK(mallctlbymib(numbers, count, NULL, NULL, NULL, 0) == 0);
}

static void *get_for_tbb(intptr_t id, size_t *size)
{
    (void)id;
    return malloc(*size);
}

static int put_for_tbb(intptr_t id, void *memory, size_t size)
{
    (void)id, (void)size;
    free(memory);
    return 0;
}

static void use_tbb(void)
{
    void *pools[3];
    for (size_t i = 0; i < COUNT_OF(pools); i++)
        CHECK(tbb_pool_create(0, &(struct tbb_policy){get_for_tbb, put_for_tbb, .version = 1},
                              &pools[i]) == 0);
    doomed(tbb_pool_malloc, pools[0]);
    doomed(tbb_pool_malloc, pools[1]);
    spared(tbb_pool_malloc, pools[2]);
    CHECK(tbb_pool_reset(pools[0]) && tbb_pool_destroy(pools[1]));
    spared(tbb_pool_malloc, pools[0]);
}

/* The rest are for --hook. */
struct arena {
    char *start, *next;
};

FRAME void *arena_get(void *arena, size_t size)
{
    char **next = &((struct arena *)arena)->next;
    return keep((*next += size) - size);
}

FRAME void arena_reset(struct arena *arena)
{
    arena->next = keep(arena->start);
}

static struct arena arena_in(void *memory)
{
    return (struct arena){keep(memory), memory};
}

static void free_holders(void)
{
    struct arena freed = arena_in(malloc(ARENA_SIZE)), shrunk = arena_in(malloc(ARENA_SIZE));
    doomed(arena_get, &freed);
    spared(arena_get, &shrunk);
    doomed(arena_get, &shrunk);
    free(freed.start);
    CHECK(realloc(shrunk.start, BLOCKS * SIZE) == shrunk.start);
    spared(arena_get, &(struct arena){.next = keep(malloc(ARENA_SIZE))});
}

static void unmap_holders(void)
{
    char *pages = mmap(NULL, 3 * ARENA_SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    spared(arena_get, &(struct arena){.next = pages});
    doomed(arena_get, &(struct arena){.next = pages + ARENA_SIZE});
    spared(arena_get, &(struct arena){.next = pages + 2 * ARENA_SIZE});
    CHECK(munmap(pages + ARENA_SIZE, ARENA_SIZE) == 0);
    doomed(arena_get, &(struct arena){.next = sbrk(ARENA_SIZE)});
    sbrk(-ARENA_SIZE);
}

static void reset_arenas(void)
{
    static char memory[2][ARENA_SIZE];
    struct arena reset = arena_in(memory[0]), other = arena_in(memory[1]);
    doomed(arena_get, &reset);
    spared(arena_get, &other);
    doomed(arena_get, &reset);
    arena_reset(&reset);
    spared(arena_get, &other);
}

FRAME void *slab_get(void *slab, size_t size)
{
    return arena_get(slab, size);
}

/* An inner pool begins `header` bytes into a block of an outer one, which is then reset. */
static void nest(allocator *allocate, size_t header)
{
    static char memory[ARENA_SIZE];
    struct arena outer = arena_in(memory);
    struct arena inner = arena_in((char *)arena_get(&outer, ARENA_SIZE) + header);
    doomed(allocate, &inner);
    arena_reset(&outer);
}

static void nest_slab(void)
{
    nest(slab_get, 0);
}

static void nest_slab_after_header(void)
{
    nest(slab_get, 16);
}

static void nest_arena(void)
{
    nest(arena_get, 0);
}

static void nest_arena_after_header(void)
{
    nest(arena_get, 16);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"mimalloc", use_mimalloc}, {"jemalloc", use_jemalloc},
        {"tbb", use_tbb},           {"free", free_holders},
        {"unmap", unmap_holders},   {"reset", reset_arenas},
        {"slab", nest_slab},        {"slab_after_header", nest_slab_after_header},
        {"arena", nest_arena},      {"arena_after_header", nest_arena_after_header}};
    CHECK(argc == 2);
    return RUN_SCENARIO(scenarios, argv[1]);
}
