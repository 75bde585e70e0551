/* Asks the recorder what to hook, and has the engine do it. A failure makes the space detach. */
#pragma once

#include "tracer/holder/state.h"

/* Makes a process of the trace out of a space whose tasks are all held. */
void install_first(struct space *space);

/* `task` is stopped. `by_loader` tells that it is at the loader's hook. */
void install_again(struct task *task, bool by_loader);

/* Tells the recorder, once, when the first processes all have their hooks. */
void install_check_attached(struct holder *holder);
