#include "tracer/recorder/hooks/families.h"

#include <stdio.h>
#include <string.h>

#include "common/containers.h"

/* For each allocator with a fixed prefix, names that few other programs would have after that. */
static const struct marks {
    enum family family;
    const char *prefix;
    const char *names[10];
} all_marks[] = {
    {FAMILY_TCMALLOC,
     "tc_",
     {"malloc_size", "version", "set_new_mode", "mallinfo", "newarray", "deletearray", "pvalloc"}},
    {FAMILY_MIMALLOC,
     "mi_",
     {"malloc_aligned", "zalloc_aligned", "realloc_aligned", "heap_malloc", "theap_malloc",
      "process_init", "thread_init", "usable_size", "option_get"}},
    {FAMILY_TBB,
     "scalable_",
     {"malloc", "free", "msize", "aligned_malloc", "allocation_command", "allocation_mode"}},
    {FAMILY_SNMALLOC,
     "sn_",
     {"rust_alloc", "rust_dealloc", "rust_realloc", "malloc_usable_size", "malloc_good_size",
      "posix_memalign", "aligned_alloc"}},
    {FAMILY_RPMALLOC,
     "rp",
     {"malloc_initialize", "malloc_thread_initialize", "malloc_usable_size", "aligned_alloc",
      "malloc", "free"}},
};

/* jemalloc is built with any prefix, and other allocators offer a part of it with none. */
static const char *const jemalloc_marks[] = {"sdallocx", "dallocx", "mallocx", "rallocx",
                                             "xallocx",  "sallocx", "nallocx", "mallctl"};

/* A prefix that some of jemalloc's names were found after. */
struct candidate {
    const char *prefix;
    size_t length;
    unsigned marks; /* a bit for each */
};

static void add(struct families *found, enum family family, const char *prefix, size_t length)
{
    if (found->count == MOST_FAMILIES || length >= sizeof found->present->prefix)
        return;
    struct present_family *present = &found->present[found->count++];
    present->family = family;
    snprintf(present->prefix, sizeof present->prefix, "%.*s", (int)length, prefix);
    found->all |= family;
}

/* The bit of the mark that the symbol is, or 0. */
static unsigned mark_of(const struct marks *marks, const char *symbol)
{
    if (symbol[0] != marks->prefix[0] || strncmp(symbol, marks->prefix, strlen(marks->prefix)) != 0)
        return 0;
    for (unsigned i = 0; marks->names[i]; i++)
        if (strcmp(symbol + strlen(marks->prefix), marks->names[i]) == 0)
            return 1u << i;
    return 0;
}

static void notice_jemalloc(struct candidate **candidates, const char *symbol)
{
    if (!strstr(symbol, "all"))
        return;
    size_t length = strlen(symbol);
    for (unsigned i = 0; i < COUNT_OF(jemalloc_marks); i++) {
        size_t before = length - strlen(jemalloc_marks[i]);
        if (before > length || strcmp(symbol + before, jemalloc_marks[i]) != 0)
            continue;
        FOR_EACH (known, *candidates) {
            if (known->length == before && strncmp(known->prefix, symbol, before) == 0) {
                known->marks |= 1u << i;
                return;
            }
        }
        arrput(*candidates, ((struct candidate){symbol, before, 1u << i}));
        return;
    }
}

/* The linker may have dropped the unused names, so the usual prefixes need fewer. */
static int marks_needed(const struct candidate *candidate, bool has_malloc)
{
    if (candidate->length == 0)
        return has_malloc ? 1 : 2;
    return memmem(candidate->prefix, candidate->length, "je", 2) ? 2 : 3;
}

struct families families_find(const struct elf_function *functions, size_t count)
{
    struct families found = {0};
    unsigned seen[COUNT_OF(all_marks)] = {0};
    struct candidate *candidates = NULL;
    for (const struct elf_function *function = functions; function < functions + count;
         function++) {
        if (function->name[0] == '_' && function->name[1] == 'Z')
            continue;
        found.glibc |= strcmp(function->name, "__libc_pvalloc") == 0;
        found.has_malloc |= strcmp(function->name, "malloc") == 0;
        for (size_t i = 0; i < COUNT_OF(all_marks); i++)
            seen[i] |= mark_of(&all_marks[i], function->name);
        notice_jemalloc(&candidates, function->name);
    }
    for (size_t i = 0; i < COUNT_OF(all_marks); i++)
        if (__builtin_popcount(seen[i]) >= 2)
            add(&found, all_marks[i].family, all_marks[i].prefix, strlen(all_marks[i].prefix));
    FOR_EACH (candidate, candidates)
        if (__builtin_popcount(candidate->marks) >= marks_needed(candidate, found.has_malloc))
            add(&found, FAMILY_JEMALLOC, candidate->prefix, candidate->length);
    arrfree(candidates);
    return found;
}
