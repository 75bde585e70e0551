/* Room for the code of a remote call, before anything of ours is mapped in the target. */
#pragma once

#include "tracer/holder/state.h"

/*
 * Finds room for a struct remote_code in the unused end of the last page of the vdso, or else of a
 * file's code. Clears what killed holders have left there, unless a thread still needs it. Returns
 * 0 if there is no room. `task` is stopped.
 */
uint64_t spare_code_find(const struct task *task);

/* Makes the room as it was. */
void spare_code_clear(struct space *space, uint64_t address);
