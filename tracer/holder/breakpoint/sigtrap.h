/*
 * Hides what our traps do to the target's SIGTRAP. When a thread that blocks or ignores it runs an
 * int3, the kernel unblocks it and resets the handler, before we are told. The mask is put back at
 * once. The handler is put back, with every thread held, before the target can use or see it.
 */
#pragma once

#include "tracer/holder/state.h"

void sigtrap_inherit(struct task *task, struct task *parent, bool executed);
void sigtrap_begin_task(struct task *task);

/* Whether it is known to handle, ignore or block SIGTRAP. If not, one of its own would end it. */
bool sigtrap_is_in_use(struct task *task);

/* At a trap that may be ours: whether the thread had SIGTRAP blocked. Sets `*mask` to its own. */
bool sigtrap_was_blocked(struct task *task, uint64_t *mask);

/* After a trap of ours. */
void sigtrap_undo_trap(struct task *task, bool blocked, uint64_t mask);

/* At the entry of each of these functions. `mask` is the thread's own. */
void sigtrap_on_sigaction(struct task *task, const struct cpu_state *cpu);
void sigtrap_on_sigmask(struct task *task, const struct cpu_state *cpu, uint64_t mask);

/* At the delivery of a SIGTRAP of the target's own, with its si_code. Returns the signal to go on
 * with. */
int sigtrap_deliver(struct task *task, int code);

/* As the engine's `settle`. */
bool sigtrap_settle(struct space *space);
