/*
 * Which allocators a file holds. Any program may have a function called tc_new or pool_mallocx, so
 * an allocator counts as present only if several of its names are.
 */
#pragma once

#include "symbolizer/elf_file.h"

enum family {
    FAMILY_LIBC = 1, /* the standard names, which any file may define */
    FAMILY_JEMALLOC = 2,
    FAMILY_TCMALLOC = 4,
    FAMILY_MIMALLOC = 8,
    FAMILY_TBB = 16,
    FAMILY_SNMALLOC = 32,
    FAMILY_RPMALLOC = 64,
};

enum { MOST_FAMILIES = 16 };

struct families {
    struct present_family {
        enum family family;
        char prefix[48]; /* of its functions' names */
    } present[MOST_FAMILIES];
    unsigned count;
    unsigned all;    /* the union of those that are present */
    bool glibc;      /* glibc's own malloc is here */
    bool has_malloc; /* some function is called just that */
};

struct families families_find(const struct elf_function *functions, size_t count);
