/* Which frames a pattern names, and which only pass on their caller's request for memory. */
#pragma once

#include "db/read/profile.h"

/*
 * Sets `marks[i]` for each frame i that the pattern names: by its whole, short or unqualified name,
 * or its module's file name. If that marks nothing, a part of the name is enough. Returns whether
 * anything matched.
 */
bool folding_mark(const struct profile *profile, const char *pattern, bool *marks);

/* A frame of the user's own code, by --own, outranks any other that lies nearer the allocator. */
enum __attribute__((packed)) frame_role { FRAME_PLAIN, FRAME_WRAPPER, FRAME_OWN };

/* What the profile's filter takes each frame for. The caller frees it. */
enum frame_role *folding_roles(const struct profile *profile);

/*
 * From this link outwards, the first that is the user's own, or else the first that is no wrapper;
 * or itself, if all are.
 */
uint32_t folding_apply(const struct profile *profile, const enum frame_role *roles, uint32_t link);
