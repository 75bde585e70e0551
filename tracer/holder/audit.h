/*
 * A target that maps its code anew, or drops the pages with MADV_DONTNEED, loses the hooks in them.
 * Nothing tells us of that, so we look from time to time.
 */
#pragma once

#include "tracer/holder/state.h"

/* Looks if it is time to, and wants a hold if a hook is gone. The tasks may be running. */
void audit_check(struct space *space, int64_t now);

/* With every task held: puts back the hooks that are gone, and tells the trace of the gap. */
void audit_repair(struct space *space);

/* As the space's recording ends: tells the trace if any hook is gone. */
void audit_finish(struct space *space);
