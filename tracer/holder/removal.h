/* Undoes a space's journal, whichever engine or earlier holder wrote it. All tasks must be held. */
#pragma once

#include "tracer/holder/state.h"

/* Adds to the journal what holders that were killed have left. */
void removal_find_orphans(struct space *space);

/*
 * Restores the hooked functions. Returns false if a thread is still in our code, which then stays,
 * idle, for another try.
 */
bool removal_run(struct space *space, bool last_try);
