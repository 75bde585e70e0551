/* Why a process cannot be traced, and what to do about it. */
#pragma once

#include "common/error.h"
#include "tracer/linux/proc.h"

/* For a PTRACE_SEIZE that failed with `cause`. Returns false. */
bool refusal_explain(pid_t pid, int cause, struct error *error);
