/*
 * Makes us the tracer of each thread of a running process, whatever an exec does meanwhile.
 *
 *     PTRACE_SEIZE --waits for--> an exec --waits for--> the threads that it has killed
 *          ^                                                        |
 *          +------------ those that are seized wait for us ---------+
 *
 * So each tick breaks the call off, and lets those threads go.
 */
#pragma once

#include "tracer/holder/state.h"

/*
 * Adds the threads to the space, and leaves them running. Returns 0, or the error number for a
 * thread that refused, which is EBUSY if an exec is slow to end.
 */
int seize_threads(struct space *space, pid_t pid);

/* Whether a thread has ended or is ending, or is ours already. */
bool seize_is_needless(pid_t tid);
