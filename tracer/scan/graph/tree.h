/* Turns the holders of a marked graph into those of a result: counted, pruned, named and sorted. */
#pragma once

#include "tracer/scan/graph/graph.h"

/*
 * Fills `result->holders`. Returns, for the caller to free, the result's id for each of the graph's
 * holders; one that was too small to keep has that of its nearest ancestor.
 */
uint32_t *tree_build(const struct graph *graph, struct scan_result *result);
