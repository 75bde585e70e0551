/* Hides the EINTR that our stops, and signals that would have been ignored, cause in some calls. */
#pragma once

#include "tracer/arch/registers.h"
#include "tracer/holder/state.h"

/* Returns whether it changed any register. */
bool restart_interrupted_call(struct task *task, struct registers *registers);
