/* Finds a place in the target's own code that the fast engine's probes can call from. */
#pragma once

#include "tracer/recorder/hooks/modules.h"

/* Its address is 0 if there is none. */
struct landing landings_find(const struct modules *modules);
