/*
 * The ways of taking an image of a live process. Each leaves the draft ready for draft_finish, or
 * says why it cannot, and has then left nothing in the process.
 */
#pragma once

#include "tracer/scan/image/take.h"

/* Copies the pages while the process runs, and in the pause only those that have changed since. */
bool method_precopy(struct take *take, struct error *error);

/* Has the process fork in the pause, and copies the child. */
bool method_fork(struct take *take, struct error *error);

/* Copies everything in the pause. It alone makes no system call in the process. */
bool method_stop(struct take *take, struct error *error);
