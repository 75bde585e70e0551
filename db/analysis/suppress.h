/* Which sites hold known leaks: by LeakSanitizer's patterns, or as the runtime's own memory. */
#pragma once

#include <stddef.h>

#include "db/read/profile.h"

#define SUPPRESS_NONE UINT32_MAX

/*
 * A rule is the index of a pattern. The index after the last stands for the runtime's own memory.
 */
struct suppressions {
    char **patterns;  /* an stb_ds array, for lines_free: the user's, and then the programs' own */
    size_t from_user; /* how many; set by suppress_sites */
    bool no_defaults; /* only the user's patterns count */
};

/*
 * Adds the patterns that the traced programs name, and returns the first rule that covers each of
 * the profile's sites, or SUPPRESS_NONE. The caller frees them. Returns NULL on failure.
 */
uint32_t *suppress_sites(struct suppressions *suppressions, struct profile *profile,
                         struct trace *trace, struct error *error);

/* The first pattern that fits the name of a class, which may be NULL; or SUPPRESS_NONE. */
uint32_t suppress_type(const struct suppressions *suppressions, const char *type);

/* Whether a pattern fits a function's name, even if it is copied from a LeakSanitizer report. */
bool suppress_matches_function(const char *pattern, const char *function);
