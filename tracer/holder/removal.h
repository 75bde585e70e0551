/*
 * A detach undoes a space's journal, whichever engine or earlier holder wrote it.
 *
 *     hold every task
 *       |
 *     restore the hooked functions, and turn the probes off: no thread enters our code again
 *       |                                  (if that fails, all of ours stays, and we detach)
 *     move each thread out of our code, and make <--------------------------+
 *     each call under way return around it                                  |
 *       |                                                                   |
 *     is a thread or a signal handler still in it? -- yes --> let the tasks run for a
 *       |                                  |                  moment, and hold them again
 *       no                         yes, on the last try
 *       |                                  |
 *     restore the landings and the    leave what is needed, idle,
 *     signal actions; unmap our code  for a later attach to clear
 *       |                                  |
 *     PTRACE_DETACH <----------------------+
 *
 * Every task must be held.
 */
#pragma once

#include "tracer/holder/state.h"

/*
 * Restores the hooked functions. Returns false if a thread is still in our code, which then stays,
 * idle, for another try.
 */
bool removal_run(struct space *space, bool last_try);
