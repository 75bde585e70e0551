/* Finds the functions that a mistyped --hook may have meant. */
#pragma once

#include "symbolizer/elf_file.h"

struct near_name {
    const char *name;
    size_t distance;
};

enum { NEAR_NAMES = 4 };

/* Keeps in `nearest`, which starts zeroed, the functions of `file` that are most like `name`. */
void near_names_find(struct elf_file *file, const char *name, struct near_name nearest[NEAR_NAMES]);

/* The identifier before any parameters, such as "get" in "Pool::get(int)". The caller frees it. */
char *near_names_last_word(const char *name);
