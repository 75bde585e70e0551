/*
 * An address space and its tasks. Whatever needs them all stopped is asked for in `wants`, and done
 * from the main loop once they are, so that other processes are served meanwhile.
 */
#pragma once

#include "tracer/holder/state.h"

/* It has no tasks yet. */
struct space *space_new(struct holder *holder, pid_t pid, enum origin origin);

/* For a child of fork, which has a copy of all that we did to `parent`, and wants it undone. */
struct space *space_fork(const struct space *parent, pid_t pid);

/* Takes the next step toward what it wants. Returns false if it has ended, having no task left. */
bool space_advance(struct space *space);

/* Lets the other tasks run again if one is slow to stop. */
void space_check_hold(struct space *space, int64_t now);

void space_free(struct space *space);

/* Any task that is held. */
struct task *space_held_task(const struct space *space);
