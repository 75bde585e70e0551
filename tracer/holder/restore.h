/* Puts a target's code back as it was, and checks that it is. Every task must be held. */
#pragma once

#include "tracer/holder/state.h"

/*
 * Undoes each change of this type that is still in place, and takes it off the journal. Returns
 * false if any remains, so that all that it needs must stay too.
 */
bool restore_patches(struct space *space, enum change_type type);
