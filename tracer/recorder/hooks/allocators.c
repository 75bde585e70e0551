#include "tracer/recorder/hooks/allocators.h"

#include <ctype.h>
#include <string.h>

#include "common/memory.h"
#include "db/schema.h"

/* Who has a function of that name: libc bare, the others after their prefix. */
enum {
    LIBC = FAMILY_LIBC,
    JEMALLOC = FAMILY_JEMALLOC,
    TCMALLOC = FAMILY_TCMALLOC,
    MIMALLOC = FAMILY_MIMALLOC,
    TBB = FAMILY_TBB,
    SNMALLOC = FAMILY_SNMALLOC,
    RPMALLOC = FAMILY_RPMALLOC,
    ALL = LIBC | JEMALLOC | TCMALLOC | MIMALLOC | TBB | SNMALLOC | RPMALLOC,
};

enum { RANK_OF_OPERATOR = 500, RANK_OF_NATIVE = 1000, RANK_OF_COPY = 2000 };

#define MAKES(size, count) .result = RESULT_POINTER, .size_arg = (size), .count_arg = (count)
#define FREES .free_arg = 1
#define RESIZES(size, count) MAKES(size, count), FREES
#define COPIES(string, most) MAKES(string, most), .flags = HOOK_COPIES_STRING
#define IN_POOL .pool_arg = 1
#define IN_ARENA(flags_arg) .pool_arg = (flags_arg), .flags = HOOK_ARENA_FLAGS
#define POOL(how) .result = (how), .pool_arg = 1
#define MAPS(how, size) .kind = KIND_MMAP, .result = (how), .size_arg = (size)

static const struct function {
    const char *name;
    unsigned families;
    struct hook hook;
} functions[] = {
    {"malloc", ALL, {MAKES(1, 0)}},
    {"free", ALL, {FREES}},
    {"calloc", ALL, {MAKES(2, 1)}},
    {"realloc", ALL, {RESIZES(2, 0)}},
    {"reallocarray", ALL, {RESIZES(3, 2)}},
    {"reallocf", ALL, {RESIZES(2, 0), .flags = HOOK_ALWAYS_FREES}},
    {"posix_memalign", ALL, {.result = RESULT_STORED, .size_arg = 3}},
    {"aligned_alloc", ALL, {MAKES(2, 0)}},
    {"memalign", ALL, {MAKES(2, 0)}},
    {"valloc", ALL, {MAKES(1, 0)}},
    {"pvalloc", ALL, {MAKES(1, 0)}},
    {"free_sized", ALL, {FREES}},
    {"free_aligned_sized", ALL, {FREES}},
    {"cfree", ALL, {FREES}},

    {"mallocx", JEMALLOC, {MAKES(1, 0), IN_ARENA(2)}},
    {"rallocx", JEMALLOC, {RESIZES(2, 0), IN_ARENA(3)}},
    {"xallocx", JEMALLOC, {.result = RESULT_IN_PLACE, .size_arg = 2, FREES}},
    {"dallocx", JEMALLOC, {FREES}},
    {"sdallocx", JEMALLOC, {FREES}},
    {"sdallocx_noflags", JEMALLOC, {FREES}},
    {"malloc_with_usize", JEMALLOC, {MAKES(1, 0)}},
    {"calloc_with_usize", JEMALLOC, {MAKES(2, 1)}},
    {"realloc_with_usize", JEMALLOC, {RESIZES(2, 0)}},
    {"free_with_usize", JEMALLOC, {FREES}},
    {"mallctl", JEMALLOC, {.result = RESULT_MALLCTL}},
    {"mallctlbymib", JEMALLOC, {.result = RESULT_MALLCTL_NUMBERS}},

    {"new", TCMALLOC | MIMALLOC, {MAKES(1, 0)}},
    {"newarray", TCMALLOC, {MAKES(1, 0)}},
    {"delete", TCMALLOC, {FREES}},
    {"deletearray", TCMALLOC, {FREES}},
    {"malloc_skip_new_handler", TCMALLOC, {MAKES(1, 0)}},

    {"zalloc", MIMALLOC, {MAKES(1, 0)}},
    {"mallocn", MIMALLOC, {MAKES(2, 1)}},
    {"new_n", MIMALLOC, {MAKES(2, 1)}},
    {"alloc_new", MIMALLOC, {MAKES(1, 0)}},
    {"alloc_new_n", MIMALLOC, {MAKES(2, 1)}},
    {"rezalloc", MIMALLOC, {RESIZES(2, 0)}},
    {"reallocn", MIMALLOC, {RESIZES(3, 2)}},
    {"recalloc", MIMALLOC, {RESIZES(3, 2)}},
    {"new_realloc", MIMALLOC, {RESIZES(2, 0)}},
    {"new_reallocn", MIMALLOC, {RESIZES(3, 2)}},
    {"aligned_recalloc", MIMALLOC, {RESIZES(3, 2)}},
    {"aligned_offset_recalloc", MIMALLOC, {RESIZES(3, 2)}},
    {"umalloc", MIMALLOC, {MAKES(1, 0)}},
    {"uzalloc", MIMALLOC, {MAKES(1, 0)}},
    {"ucalloc", MIMALLOC, {MAKES(2, 1)}},
    {"urealloc", MIMALLOC, {RESIZES(2, 0)}},
    {"ufree", MIMALLOC, {FREES}},
    /* These have malloc inlined. */
    {"strdup", MIMALLOC, {COPIES(1, 0)}},
    {"mbsdup", MIMALLOC, {COPIES(1, 0)}},
    {"strndup", MIMALLOC, {COPIES(1, 2)}},
    {"heap_destroy", MIMALLOC, {POOL(RESULT_POOL_DESTROYED)}},
    {"heap_delete", MIMALLOC, {POOL(RESULT_POOL_DISBANDED)}},
    {"heap_set_default", MIMALLOC, {POOL(RESULT_POOL_CHOSEN)}},
    {"theap_set_default", MIMALLOC, {POOL(RESULT_POOL_CHOSEN)}},
    {"heap_theap", MIMALLOC, {POOL(RESULT_POOL_HANDLE)}},

    {"aligned_malloc", TBB, {MAKES(1, 0)}},
    {"aligned_realloc", TBB, {RESIZES(2, 0)}},
    {"aligned_free", TBB, {FREES}},

    {"rust_alloc", SNMALLOC, {MAKES(2, 0)}},
    {"rust_alloc_zeroed", SNMALLOC, {MAKES(2, 0)}},
    {"rust_realloc", SNMALLOC, {RESIZES(4, 0)}},
    {"rust_dealloc", SNMALLOC, {FREES}},

    {"zalloc", RPMALLOC, {MAKES(1, 0)}},
    {"aligned_zalloc", RPMALLOC, {MAKES(2, 0)}},
    {"aligned_calloc", RPMALLOC, {MAKES(3, 2)}},
    {"aligned_realloc", RPMALLOC, {RESIZES(3, 0)}},
    {"malloc_heap_alloc", RPMALLOC, {MAKES(2, 0), IN_POOL}},
    {"malloc_heap_aligned_alloc", RPMALLOC, {MAKES(3, 0), IN_POOL}},
    {"malloc_heap_aligned_zalloc", RPMALLOC, {MAKES(3, 0), IN_POOL}},
    {"malloc_heap_calloc", RPMALLOC, {MAKES(3, 2), IN_POOL}},
    {"malloc_heap_aligned_calloc", RPMALLOC, {MAKES(4, 3), IN_POOL}},
    {"malloc_heap_realloc", RPMALLOC, {MAKES(3, 0), .free_arg = 2, IN_POOL}},
    {"malloc_heap_aligned_realloc", RPMALLOC, {MAKES(4, 0), .free_arg = 2, IN_POOL}},
    {"malloc_heap_free", RPMALLOC, {.free_arg = 2}},
    {"malloc_heap_free_all", RPMALLOC, {POOL(RESULT_POOL_RESET)}},

    /* These names need no prefix to be unmistakable: Google's tcmalloc, and oneTBB's. */
    {"__size_returning_new", LIBC, {MAKES(1, 0)}},
    {"__size_returning_new_hot_cold", LIBC, {MAKES(1, 0)}},
    {"__size_returning_new_aligned", LIBC, {MAKES(1, 0)}},
    {"__size_returning_new_aligned_hot_cold", LIBC, {MAKES(1, 0)}},
    {"__TBB_malloc_safer_free", LIBC, {FREES}},
    {"__TBB_malloc_safer_realloc", LIBC, {RESIZES(2, 0)}},
    {"__TBB_malloc_safer_aligned_realloc", LIBC, {RESIZES(2, 0)}},
    {"_ZN3rml11pool_mallocEPNS_10MemoryPoolEm", LIBC, {MAKES(2, 0), IN_POOL}},
    {"_ZN3rml19pool_aligned_mallocEPNS_10MemoryPoolEmm", LIBC, {MAKES(2, 0), IN_POOL}},
    {"_ZN3rml12pool_reallocEPNS_10MemoryPoolEPvm", LIBC, {MAKES(3, 0), .free_arg = 2, IN_POOL}},
    {"_ZN3rml20pool_aligned_reallocEPNS_10MemoryPoolEPvmm",
     LIBC,
     {MAKES(3, 0), .free_arg = 2, IN_POOL}},
    {"_ZN3rml9pool_freeEPNS_10MemoryPoolEPv", LIBC, {.free_arg = 2}},
    {"_ZN3rml10pool_resetEPNS_10MemoryPoolE", LIBC, {POOL(RESULT_POOL_RESET)}},
    {"_ZN3rml12pool_destroyEPNS_10MemoryPoolE", LIBC, {POOL(RESULT_POOL_DESTROYED)}},

    {"mmap", LIBC, {MAPS(RESULT_MMAP, 2)}},
    {"mmap64", LIBC, {MAPS(RESULT_MMAP, 2)}},
    {"munmap", LIBC, {MAPS(RESULT_NONE, 0), FREES}},
    {"mremap", LIBC, {MAPS(RESULT_MREMAP, 3), FREES}},
    {"sbrk", LIBC, {MAPS(RESULT_SBRK, 1)}},
    {"brk", LIBC, {MAPS(RESULT_BRK, 0)}},
    {"syscall", LIBC, {.kind = KIND_MMAP, .flags = HOOK_IS_SYSCALL}},

    {"_dl_debug_state", LIBC, {.role = ROLE_LOADER}},
    {"__cxa_allocate_exception", LIBC, {.role = ROLE_THROW}},
};

static bool skip(const char **text, const char *prefix)
{
    size_t length = strlen(prefix);
    if (strncmp(*text, prefix, length) != 0)
        return false;
    *text += length;
    return true;
}

/* tcmalloc and mimalloc have variants that take more arguments after the usual ones. */
static bool is_variant_suffix(const char *rest, struct hook hook)
{
    if (hook_handles_pools(hook))
        return !*rest;
    /* malloc_size only tells a size, but free_size takes one. */
    if (!hook_allocates(hook) && !skip(&rest, "_sized"))
        skip(&rest, "_size");
    while (skip(&rest, "_aligned") || skip(&rest, "_at") || skip(&rest, "_small") ||
           skip(&rest, "_nothrow") || (!hook_allocates(hook) && skip(&rest, "_nonnull"))) {
    }
    return !*rest;
}

static bool match_function(const char *name, unsigned family, struct allocator_match *match)
{
    for (unsigned i = 0; i < COUNT_OF(functions); i++) {
        const char *rest = name;
        if (functions[i].name[0] == name[0] && functions[i].families & family &&
            skip(&rest, functions[i].name) &&
            (family & (TCMALLOC | MIMALLOC) ? is_variant_suffix(rest, functions[i].hook)
                                            : !*rest)) {
            *match = (struct allocator_match){functions[i].hook,
                                              family == LIBC ? i : RANK_OF_NATIVE + i, NULL};
            return true;
        }
    }
    return false;
}

/* The replaceable forms only: placement new allocates nothing. */
static bool match_operator(const char *symbol, struct allocator_match *match)
{
    static const char *const forms[][2] = {{"_Znwm", "operator new"},
                                           {"_Znam", "operator new[]"},
                                           {"_ZdlPv", "operator delete"},
                                           {"_ZdaPv", "operator delete[]"}};
    for (unsigned i = 0; i < COUNT_OF(forms); i++) {
        if (!skip(&symbol, forms[i][0]))
            continue;
        bool frees = i >= 2;
        if (frees)
            skip(&symbol, "m");
        skip(&symbol, "St11align_val_t");
        skip(&symbol, "RKSt9nothrow_t");
        skip(&symbol, "12__hot_cold_t");
        struct hook hook = frees ? (struct hook){FREES} : (struct hook){MAKES(1, 0)};
        *match = (struct allocator_match){hook, RANK_OF_OPERATOR + i, forms[i][1]};
        return !*symbol;
    }
    return false;
}

/* Most of mimalloc's functions have a twin that takes a heap, or a thread's part of one, first. */
static bool match_mimalloc_heap(const char *name, struct allocator_match *match)
{
    /* mi_heap_new makes a heap, not a block. */
    if (!(skip(&name, "heap_") || skip(&name, "theap_")) || strcmp(name, "new") == 0 ||
        !match_function(name, MIMALLOC, match))
        return false;
    uint8_t *arguments[] = {&match->hook.size_arg, &match->hook.count_arg, &match->hook.free_arg};
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        if (*arguments[i])
            ++*arguments[i];
    match->hook.pool_arg = hook_allocates(match->hook) ? 1 : 0;
    return true;
}

static bool match_standard(const char *symbol, const struct families *families,
                           struct allocator_match *match)
{
    /* mimalloc replaces libc's string functions with its own. */
    if (families->all & MIMALLOC &&
        (strcmp(symbol, "strdup") == 0 || strcmp(symbol, "strndup") == 0))
        return match_function(symbol, MIMALLOC, match);
    /* What Google's tcmalloc called __size_returning_new at first, in all its forms. */
    if (skip(&symbol, "tcmalloc_size_returning_operator_new"))
        return match_function("__size_returning_new", LIBC, match);
    return match_function(symbol, LIBC, match);
}

static void mark_leaf(const char *name, const struct families *families, struct hook *hook)
{
    if ((families->glibc || families->all & (JEMALLOC | TCMALLOC)) && !(families->all & MIMALLOC) &&
        (strcmp(name, "malloc") == 0 || strcmp(name, "calloc") == 0))
        hook->flags |= HOOK_LEAF;
}

static bool match_name(const char *symbol, const struct families *families,
                       struct allocator_match *match)
{
    if (symbol[0] == '_' && symbol[1] == 'Z' && strncmp(symbol, "_ZN3rml", 7) != 0)
        return match_operator(symbol, match);
    if (match_standard(symbol, families, match)) {
        mark_leaf(symbol, families, &match->hook);
        return true;
    }
    for (unsigned i = 0; i < families->count; i++) {
        const char *name = symbol;
        enum family family = families->present[i].family;
        if (!skip(&name, families->present[i].prefix))
            continue;
        if (match_function(name, family, match)) {
            if (family == FAMILY_JEMALLOC)
                mark_leaf(name, families, &match->hook);
            return true;
        }
        if (family == FAMILY_MIMALLOC && match_mimalloc_heap(name, match))
            return true;
    }
    return false;
}

/* The compiler gives these to a function that it has renamed, but whose parameters it has kept. */
static bool is_renaming_suffix(const char *suffix)
{
    while (skip(&suffix, ".lto_priv") || skip(&suffix, ".llvm") || skip(&suffix, ".__uniq") ||
           skip(&suffix, ".localalias"))
        if (suffix[0] == '.' && isdigit((unsigned char)suffix[1]))
            suffix += 1 + strspn(suffix + 1, "0123456789");
    return !*suffix;
}

bool allocators_match(const char *symbol, const struct families *families,
                      struct allocator_match *match)
{
    const char *suffix = strchr(symbol, '.');
    if (!suffix)
        return match_name(symbol, families, match);
    if (!is_renaming_suffix(suffix))
        return false;
    AUTO_FREE char *name = xformat("%.*s", (int)(suffix - symbol), symbol);
    if (!match_name(name, families, match))
        return false;
    match->rank += RANK_OF_COPY;
    return true;
}
