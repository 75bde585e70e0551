/*
 * What holders that were killed have left in a target. It is all read from the target's memory,
 * where anything may have been written, so every size and count is bounded.
 */
#pragma once

#include "tracer/holder/state.h"

/* Adds it to the journal, for removal_run to undo. Every task must be held. */
void orphans_adopt(struct space *space);
