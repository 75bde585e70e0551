/*
 * Gives the blocks that are Python objects the name of their type, whichever allocator made them.
 */
#pragma once

#include "tracer/scan/allocators/census.h"

/* Whether the process has a CPython. */
bool python_types_are_there(const struct census *census);

void python_types_name(struct census *census);
