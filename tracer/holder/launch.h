/* Starting the command. */
#pragma once

#include "tracer/holder/state.h"

/* Forks it, with all that we inherited. It waits to call exec until `*gate` is written to. */
bool launch_fork(struct holder *holder, int *gate, struct error *error);

/* Seizes it, and lets it go on. */
bool launch_begin(struct holder *holder, int gate, struct error *error);

/* Whether the process is a program whose usual job is to run other programs. */
bool launch_is_wrapper(pid_t pid);

/* The command has been reaped. */
void launch_end(struct holder *holder, int status);
