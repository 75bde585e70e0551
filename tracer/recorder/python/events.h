/* Acts on the events that are about Python. */
#pragma once

#include "tracer/recorder/process.h"

/* For an OP_PYTHON. */
void python_events_add_stack(struct process *process, const struct event *event);
