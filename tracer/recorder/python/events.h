/* Acts on the events that are about Python. */
#pragma once

#include "tracer/recorder/process.h"

/* For an OP_PYTHON. `waits` says whether the sender of a request is still waiting. */
void python_events_handle(struct process *process, const struct event *event, bool waits);
