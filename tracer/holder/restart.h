/* Hides the EINTR that our stops, and signals that would have been ignored, cause in some calls. */
#pragma once

#include "tracer/arch/registers.h"

struct task;

/* The call with a timeout that a task was last interrupted in. */
struct interrupted_wait {
    uint64_t sp, switches;
    int64_t timeout, since;
};

/* Returns whether it changed any register. */
bool restart_interrupted_call(struct task *task, struct registers *registers);
