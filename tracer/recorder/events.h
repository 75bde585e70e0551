/* Acts on the events in a process's channel. The target can write anything there. */
#pragma once

#include "tracer/recorder/process.h"

/* Reads up to `most` of the events that are there now. `patient` is as for receive(). */
void events_read(struct process *process, uint64_t most, bool patient);
