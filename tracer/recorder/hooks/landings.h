/* Finds a place in the target's own code that the fast engine's probes can call from. */
#pragma once

#include "tracer/recorder/hooks/modules.h"

/*
 * It lies in code that is never unloaded. Its address is 0 if there is none. The entry points of
 * all the modules must have been found.
 */
struct landing landings_find(const struct modules *modules);
