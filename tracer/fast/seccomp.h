/* The probe makes a few system calls of its own, which a seccomp filter could kill it for. */
#pragma once

#include "tracer/holder/state.h"

/* Fails if the held task's filters can be read, and would not allow those calls. */
bool seccomp_check(const struct task *task, struct error *error);
