/* Growing arrays (arrput, arrlenu) and hash maps (hmput, shput), from stb_ds. */
#pragma once

#include <stdlib.h>

#include "common/memory.h"

#define STBDS_REALLOC(context, pointer, size) xrealloc(pointer, size)
#define STBDS_FREE(context, pointer) free(pointer)
#include <stb/stb_ds.h>

/* Declares `item`, a pointer to each element of an stb_ds array in turn. */
#define FOR_EACH(item, array)                                                                      \
    for (__typeof__((array)[0]) *item = (array); /* NOLINT(bugprone-macro-parentheses) */          \
         (item) && (item) < (array) + arrlen(array); (item)++)
