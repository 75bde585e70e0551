/*
 * Asks the recorder what to hook, and has the engine do it. A failure makes the space detach.
 *
 * The loader calls _dl_debug_state after it has mapped a library and before it runs any of the
 * library's code. That function is hooked too, so a dlopen goes like this:
 *
 *     thread in dlopen          holder                      recorder
 *     breakpoint engine:
 *       traps ----------------> only this thread stops
 *     fast engine:
 *       the probe sends an event, and waits --------------> reads the event
 *                               holds every task <--------- MESSAGE_RESCAN
 *     both:
 *                               MESSAGE_SCAN -------------> reads the earlier events, then the maps
 *                               forgets old hooks <-------- MESSAGE_UNLOADED ...
 *                               prepares new ones <-------- MESSAGE_HOOK ...
 *                               commits them <------------- MESSAGE_PLAN_END
 *     goes on <---------------- lets the thread go
 *
 * A launch is the same: at exec only the loader is hooked, and it then reports libc.
 */
#pragma once

#include "tracer/holder/state.h"

/* Makes a process of the trace out of a space whose tasks are all held. */
void install_first(struct space *space);

/* Follows a change of libraries. `task` is stopped, at the loader's hook if `by_loader`. */
void install_again(struct task *task, bool by_loader);

/* Tells the recorder, once, when the first processes all have their hooks. */
void install_check_attached(struct holder *holder);
