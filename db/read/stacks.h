/* Loads the frames and links of a profile, and finds its way among them. */
#pragma once

#include "db/read/profile.h"

/* Fails on a cycle, or if a row that another names is missing. */
bool stacks_load(struct profile *profile, struct trace *trace, struct error *error);

/* The innermost link of a stack_id, or 0 if the trace has no such stack. */
uint32_t stacks_find(const struct profile *profile, int64_t stack_id);
