/* Leaves an interpreter's own C frames out of the stacks that have frames of its language. */
#pragma once

#include "db/read/profile.h"

/*
 * Adds links without those frames to a profile whose stacks have just been loaded, and makes
 * stacks_find lead to them. Stacks that differed only in such frames then have the same link.
 */
void interpreter_frames_fold(struct profile *profile);
