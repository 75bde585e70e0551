/* Joins what a recording knows about blocks to the census. */
#pragma once

#include "tracer/scan/graph/graph.h"
#include "tracer/scan/request.h"

/*
 * Adds the known blocks of allocators that have no walker, and counts each allocator's blocks. Then
 * it cuts each known block to its recorded size, since a stale pointer in the slack would hide a
 * leak. Returns the origin of each block for the caller to free, or NULL if none is known.
 */
struct origin *known_join(struct census *census, const struct scan_request *request);
