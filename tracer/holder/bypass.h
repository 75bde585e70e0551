/* Makes calls that the fast engine has begun do without its code. Every task must be held. */
#pragma once

#include "tracer/holder/state.h"

/*
 * Makes each call that is in its allocator return through the code around its landing, and not
 * through us. Returns false if one is elsewhere in our code.
 */
bool bypass_returns(const struct space *space);

/*
 * For threads that are in a probe and cannot be run out of it. Keeps them all from the landings, so
 * that those can be restored. No signal handler may be due to return into our code.
 */
void bypass_landings(const struct space *space);
