/*
 * A hold stops every task of a space. Work that needs one is asked for in the space's `wants`, and
 * done from the main loop once the last task has stopped, so that other processes are served
 * meanwhile.
 */
#pragma once

#include "tracer/holder/state.h"

/* Takes the next step toward what the space wants. Returns false if it has no task left. */
bool hold_advance(struct space *space);

/* Whether the next step waits for a short time to pass, and not for a task to stop. */
bool hold_needs_timer(const struct space *space);

/* Lets the other tasks run again if one is slow to stop. */
void hold_check_patience(struct space *space, int64_t now);
