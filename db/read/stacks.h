/* Loads the frames and links of a profile, and finds its way among them. */
#pragma once

#include "db/read/profile.h"

/* Fails on a cycle, or if a row that another names is missing. */
bool stacks_load(struct profile *profile, struct trace *trace, struct error *error);

/* The innermost link of a stack_id, or 0 if the trace has no such stack. */
uint32_t stacks_find(const struct profile *profile, int64_t stack_id);

/*
 * Sets `marks[i]` for each frame i that the pattern names: by its whole, short or unqualified name,
 * or its module's file name. If that marks nothing, a part of the name is enough. Returns whether
 * anything matched.
 */
bool stacks_mark(const struct profile *profile, const char *pattern, bool *marks);

/* For each frame, whether the profile's filter takes it for a wrapper. The caller frees it. */
bool *stacks_wrappers(const struct profile *profile);

/* The first link, from this one outwards, that is no wrapper; or itself, if all are. */
uint32_t stacks_fold(const struct profile *profile, const bool *wrappers, uint32_t link);
