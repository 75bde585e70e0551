/* Taking hold of processes that are running. */
#pragma once

#include "tracer/holder/state.h"

/* Seizes every thread, in a new space that wants its hooks. `parent` is an id in the trace. */
bool attach_process(struct holder *holder, pid_t pid, uint32_t parent, struct error *error);

/* Seizes the children that share a held space's memory. Returns whether there were any. */
bool attach_sharers(struct space *space);

/* For --follow. */
void attach_children(struct space *space);
