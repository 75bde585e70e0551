/*
 * Usage: native_api SCENARIO. Calls the allocator's own entry points, which must
 * be preloaded or linked in. Build it with -DPREFIX=je_ for a jemalloc with that prefix.
 */
#include "tests/targets/target.h"

#ifndef PREFIX
#define PREFIX
#endif
#define JOIN(prefix, name) prefix##name
#define PREFIXED(prefix, name) JOIN(prefix, name)
#define JE(name) PREFIXED(PREFIX, name)

#define WEAK __attribute__((weak))
WEAK void *JE(malloc)(size_t size), *JE(mallocx)(size_t size, int flags),
    *JE(rallocx)(void *block, size_t size, int flags);
WEAK void JE(free)(void *block), JE(dallocx)(void *block, int flags),
    JE(sdallocx)(void *block, size_t size, int flags);
WEAK void *tc_malloc(size_t size), *tc_calloc(size_t count, size_t size),
    *tc_realloc(void *block, size_t size), *tc_memalign(size_t alignment, size_t size);
WEAK void tc_free(void *block), tc_free_sized(void *block, size_t size);
WEAK void *mi_malloc(size_t size), *mi_zalloc(size_t size), *mi_realloc(void *block, size_t size),
    *mi_malloc_aligned(size_t size, size_t alignment);
WEAK void mi_free(void *block), mi_free_size(void *block, size_t size);
WEAK char *mi_strdup(const char *text), *mi_strndup(const char *text, size_t most);

/* Each of these makes 5 blocks of 1,500 bytes in all, and leaves one of 500. */

static FRAME void use_jemalloc(void)
{
    JE(free)(keep(JE(malloc)(100)));
    JE(sdallocx)(keep(JE(mallocx)(200, 0)), 200, 0);
    JE(dallocx)(keep(JE(rallocx)(keep(JE(mallocx)(300, 0)), 400, 0)), 0);
    keep(JE(mallocx)(500, 6));
}

static FRAME void use_tcmalloc(void)
{
    tc_free(keep(tc_calloc(10, 10)));
    tc_free_sized(keep(tc_malloc(200)), 200);
    tc_free(keep(tc_realloc(keep(tc_malloc(300)), 400)));
    keep(tc_memalign(64, 500));
}

static FRAME void use_mimalloc(void)
{
    mi_free(keep(mi_zalloc(100)));
    mi_free_size(keep(mi_malloc(200)), 200);
    mi_free(keep(mi_realloc(keep(mi_malloc(300)), 400)));
    keep(mi_malloc_aligned(500, 64));
}

static FRAME void copy_strings(void)
{
    mi_free(keep(mi_strdup("twelve bytes")));
    keep(mi_strndup("five and more", 4));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"jemalloc", use_jemalloc},
                                                {"tcmalloc", use_tcmalloc},
                                                {"mimalloc", use_mimalloc},
                                                {"strings", copy_strings}};
    CHECK(argc == 2);
    return RUN_SCENARIO(scenarios, argv[1]);
}
