/* Which frames a pattern names, and which only pass on their caller's request for memory. */
#pragma once

#include "db/read/profile.h"

/*
 * Sets `marks[i]` for each frame i that the pattern names: by its whole, short or unqualified name,
 * or its module's file name. If that marks nothing, a part of the name is enough. Returns whether
 * anything matched.
 */
bool folding_mark(const struct profile *profile, const char *pattern, bool *marks);

/* For each frame, whether the profile's filter takes it for a wrapper. The caller frees it. */
bool *folding_wrappers(const struct profile *profile);

/* The first link, from this one outwards, that is no wrapper; or itself, if all are. */
uint32_t folding_apply(const struct profile *profile, const bool *wrappers, uint32_t link);
