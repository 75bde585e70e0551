/*
 * Stores the suppressions that a program names for LeakSanitizer, so that `leaks` heeds them too.
 */
#pragma once

#include "tracer/recorder/hooks/modules.h"
#include "tracer/recorder/recorder.h"

/* Reads the result of the module's __lsan_default_suppressions(), once for each file. */
void known_leaks_store(struct recorder *recorder, const struct modules *modules,
                       const struct module *module);
