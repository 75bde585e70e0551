/* Finds and names the pointers to blocks that lie outside the heap. */
#pragma once

#include "tracer/scan/graph/graph.h"

/*
 * Marks from every root, the most telling kind first: globals, thread-local variables, frames from
 * the outermost, registers, other memory, and at last the blocks that are in doubt. A later kind
 * gets only the blocks that no earlier one reaches, so that a passing pointer into the middle of a
 * list does not take half of it from the global that holds it.
 */
void roots_mark(struct graph *graph);
