#include "tracer/recorder/hooks/allocators.h"

#include <string.h>

#include "common/memory.h"
#include "db/schema.h"

/* Who has a function of that name: libc bare, the others after their prefix. */
enum family { LIBC = 1, JEMALLOC = 2, TCMALLOC = 4, MIMALLOC = 8, ALL = 15 };

#define MAKES(size, count) .result = RESULT_POINTER, .size_arg = (size), .count_arg = (count)
#define FREES .free_arg = 1
#define RESIZES(size, count) MAKES(size, count), FREES
#define MAPS(how, size) .kind = KIND_MMAP, .result = (how), .size_arg = (size)

static const struct function {
    const char *name;
    enum family family;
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

    {"mallocx", JEMALLOC, {MAKES(1, 0)}},
    {"rallocx", JEMALLOC, {RESIZES(2, 0)}},
    {"xallocx", JEMALLOC, {.result = RESULT_IN_PLACE, .size_arg = 2, FREES}},
    {"dallocx", JEMALLOC, {FREES}},
    {"sdallocx", JEMALLOC, {FREES}},
    {"sdallocx_noflags", JEMALLOC, {FREES}},
    {"malloc_with_usize", JEMALLOC, {MAKES(1, 0)}},
    {"calloc_with_usize", JEMALLOC, {MAKES(2, 1)}},
    {"realloc_with_usize", JEMALLOC, {RESIZES(2, 0)}},
    {"free_with_usize", JEMALLOC, {FREES}},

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

    /* These have malloc inlined, and the other string functions jump to them. */
    {"heap_strdup", MIMALLOC, {MAKES(2, 0), .flags = HOOK_COPIES_STRING}},
    {"heap_strndup", MIMALLOC, {MAKES(2, 3), .flags = HOOK_COPIES_STRING}},

    {"mmap", LIBC, {MAPS(RESULT_MMAP, 2)}},
    {"mmap64", LIBC, {MAPS(RESULT_MMAP, 2)}},
    {"munmap", LIBC, {MAPS(RESULT_NONE, 0), FREES}},
    {"mremap", LIBC, {MAPS(RESULT_MREMAP, 3), FREES}},
    {"sbrk", LIBC, {MAPS(RESULT_SBRK, 1)}},
    {"brk", LIBC, {MAPS(RESULT_BRK, 0)}},

    {"_dl_debug_state", LIBC, {.role = ROLE_LOADER}},
    {"__cxa_allocate_exception", LIBC, {.role = ROLE_THROW}},
    /* Of each pair, the second calls the first, and is hooked only if that is missing. */
    {"__libc_sigaction", LIBC, {.role = ROLE_SIGACTION}},
    {"sigaction", LIBC, {.role = ROLE_SIGACTION}},
    {"pthread_sigmask", LIBC, {.role = ROLE_SIGMASK}},
    {"sigprocmask", LIBC, {.role = ROLE_SIGMASK}},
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
    /* malloc_size only tells a size, but free_size takes one. */
    if (!hook_allocates(hook) && !skip(&rest, "_sized"))
        skip(&rest, "_size");
    while (skip(&rest, "_aligned") || skip(&rest, "_at") || skip(&rest, "_small") ||
           skip(&rest, "_nothrow")) {
    }
    return !*rest;
}

static bool match_function(const char *name, enum family family, struct allocator_match *match)
{
    for (unsigned i = 0; i < COUNT_OF(functions); i++) {
        const char *rest = name;
        if (functions[i].name[0] == name[0] && functions[i].family & family &&
            skip(&rest, functions[i].name) &&
            (family & (TCMALLOC | MIMALLOC) ? is_variant_suffix(rest, functions[i].hook)
                                            : !*rest)) {
            *match =
                (struct allocator_match){functions[i].hook, family == LIBC ? i : 1000 + i, NULL};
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
        *match = (struct allocator_match){hook, 500 + i, forms[i][1]};
        return !*symbol;
    }
    return false;
}

static bool match_mimalloc_heap(const char *name, struct allocator_match *match)
{
    /* mi_heap_new makes a heap, not a block. */
    if (strcmp(name, "new") == 0 || !match_function(name, MIMALLOC, match))
        return false;
    uint8_t *arguments[] = {&match->hook.size_arg, &match->hook.count_arg, &match->hook.free_arg};
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        if (*arguments[i])
            ++*arguments[i];
    return true;
}

static const char mallocx[] = "mallocx";

void allocators_notice(struct allocator_set *set, const char *symbol)
{
    set->glibc |= strcmp(symbol, "__libc_pvalloc") == 0;
    set->tcmalloc |= strcmp(symbol, "tc_malloc_size") == 0;
    set->mimalloc |=
        strcmp(symbol, "mi_heap_malloc") == 0 || strcmp(symbol, "mi_malloc_aligned") == 0;
    const char *found = strstr(symbol, mallocx);
    if (found && !found[sizeof mallocx - 1] && (found == symbol || found[-1] == '_') &&
        (!set->jemalloc || strlen(symbol) < strlen(set->jemalloc)))
        set->jemalloc = symbol;
}

bool allocators_match(const char *symbol, const struct allocator_set *set,
                      struct allocator_match *match)
{
    if (symbol[0] == '_' && symbol[1] == 'Z')
        return match_operator(symbol, match);
    if (set->tcmalloc && skip(&symbol, "tc_"))
        return match_function(symbol, TCMALLOC, match);
    if (set->mimalloc && skip(&symbol, "mi_"))
        return match_function(symbol, MIMALLOC, match) ||
               (skip(&symbol, "heap_") && match_mimalloc_heap(symbol, match));
    if (!match_function(symbol, LIBC, match)) {
        size_t prefix = set->jemalloc ? strlen(set->jemalloc) - strlen(mallocx) : 0;
        if (!set->jemalloc || strncmp(symbol, set->jemalloc, prefix) != 0 ||
            !match_function(symbol += prefix, JEMALLOC, match))
            return false;
    }
    if ((set->glibc || set->jemalloc || set->tcmalloc) && !set->mimalloc &&
        (strcmp(symbol, "malloc") == 0 || strcmp(symbol, "calloc") == 0))
        match->hook.flags |= HOOK_LEAF;
    return true;
}
