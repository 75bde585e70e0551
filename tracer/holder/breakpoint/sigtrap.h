/*
 * Gives the target the SIGTRAP that it has asked for, while the kernel has what we need.
 *
 *                        the kernel has            the program sees
 *     SIGTRAP's handler  the guard                 its own
 *     a thread's mask    SIGTRAP unblocked         what it has set
 *     any sa_mask        without SIGTRAP           what it has set
 *
 * An int3 in a thread that blocks SIGTRAP makes the kernel unblock it and reset the handler, which
 * without a holder is fatal. So each rt_sigprocmask and rt_sigaction instruction of libc's has a
 * breakpoint, and signal_calls.c makes the call in an altered form.
 *
 * SIGTRAP is still blocked for real while one of the program's own is pending or being handled, and
 * after a system call that we do not see, such as sigreturn or sigsuspend. If a thread then traps,
 * we put the guard back.
 */
#pragma once

#include "tracer/holder/state.h"
#include "tracer/protocol/guard.h"

#define TRAP SIGNAL_BIT(SIGTRAP)

/* Installs the guard in each thread group, and unblocks SIGTRAP. Every task must be held. */
bool sigtrap_hide(struct space *space, struct error *error);

/* Gives a held task its own mask back, once there is no breakpoint left. */
void sigtrap_give_back(struct task *task);

void sigtrap_inherit(struct task *task, struct task *parent, bool executed);
void sigtrap_begin_task(struct task *task);

/* Whether it is known to handle, ignore or block SIGTRAP. If not, one of its own would end it. */
bool sigtrap_is_in_use(struct task *task);

/* The mask that the program believes the task to have, given the kernel's. */
uint64_t sigtrap_program_mask(struct task *task, uint64_t real);

/* Sets what the task's whole thread group has asked for. */
void sigtrap_set_program(struct task *task, const struct program_signals *program);

/*
 * After a trap of ours, once the task's registers are fit to go on with. `merged` tells that a
 * SIGTRAP of the program's came in the place of ours. Returns false if the task has ended.
 */
bool sigtrap_after_trap(struct task *task, bool merged, bool traps_again_soon);

/*
 * At the delivery of a SIGTRAP of the target's own, with its si_code. Returns the signal to pass.
 */
int sigtrap_deliver(struct task *task, int code);

/* As the engine's operations of these names. */
void sigtrap_check(struct space *space, int64_t now);
bool sigtrap_settle(struct space *space);
