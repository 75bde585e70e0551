/* Hides the EINTR that our stops, and signals that would have been ignored, cause in some calls. */
#pragma once

#include "tracer/arch/registers.h"
#include "tracer/holder/state.h"

/* Returns whether it changed any register. */
bool restart_interrupted_call(struct task *task, struct registers *registers, bool by_signal);

/*
 * At the entry or exit of a system call, for a task whose wait is followed. Returns whether the
 * wait has been interrupted again, so that the task must stop once more for the function above.
 */
bool restart_follow_wait(struct task *task);
