/*
 * A child that the target forks for us, so that a scanner can copy its memory at leisure.
 *
 *     NONE --make--> STOPPED --end--> DYING --we see it end--> ZOMBIE --reap, in a hold--> NONE
 *
 * It runs none of the target's code: if we die, it exits. It has no exit signal, so the target gets
 * no SIGCHLD, and its ordinary calls of wait do not see it.
 */
#pragma once

#include "tracer/holder/state.h"

/* With every task held. */
bool snapshot_child_make(struct space *space, struct error *error);

/* Kills the child, if there is one. */
void snapshot_child_end(struct space *space);

/* For each task that has ended: if it was a space's child, that space now wants to reap it. */
void snapshot_child_note_end(struct holder *holder, pid_t pid);

/*
 * At an exec: ends the old program's child, and leaves it for the first hold of the new one to
 * reap. After an exec, Linux does send SIGCHLD for it, so it must end before the program can set a
 * handler.
 */
void snapshot_child_hand_over(struct space *old, struct space *new);

/* With every task held: has the target reap its child, if that is a zombie. */
void snapshot_child_reap(struct space *space);

/* Whether a detach must wait, because the child has been killed and is not yet a zombie. */
bool snapshot_child_delays_detach(struct space *space);
