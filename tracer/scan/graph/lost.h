/* Tells the root leaks from the blocks that hang from them. */
#pragma once

#include "tracer/scan/graph/graph.h"

/*
 * Makes each block that was not reached NODE_LOST, if no other such block leads to it, or else
 * NODE_INDIRECT. Of a cycle that nothing else leads to, the block at the lowest address is lost.
 */
void lost_classify(struct graph *graph);
