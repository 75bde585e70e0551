/* Sorts the blocks of a classified graph into groups, and infers the stacks of unrecorded ones. */
#pragma once

#include "tracer/scan/graph/graph.h"

/*
 * Fills the result's `groups` and `types`; `holder_ids` comes from tree_build. Afterwards the
 * `owner` of each node is the index of its group.
 */
void groups_build(struct graph *graph, const uint32_t *holder_ids, bool contents,
                  struct scan_result *result);

/* Puts the groups in their final order, after which the nodes' indexes no longer hold. */
void groups_sort(struct scan_result *result);
