/* Puts a guard (see protocol/guard.h) into a space, and takes ours or a killed holder's out. */
#pragma once

#include "tracer/holder/remote.h"
#include "tracer/linux/proc.h"
#include "tracer/protocol/guard.h"

/* The address of a member of the struct guard that is at `address` in the target. */
#define GUARD_AT(address, member) ((address) + offsetof(struct guard, member))

/* Maps it, and has the journal log its regions there. Returns its address, or 0. */
uint64_t guard_map(struct space *space, struct remote *remote, struct error *error);

/*
 * Makes the guard the SIGTRAP handler of the remote task's thread group, and takes SIGTRAP out of
 * the sa_mask of its other handlers. `program` has what was there. Every task must be held.
 */
bool guard_install(struct remote *remote, uint64_t guard, struct program_signals *program,
                   struct error *error);

/* Tells the kernel and the guard of a new action for SIGTRAP, or of the old one again. */
bool guard_set_action(struct remote *remote, uint64_t guard, const struct program_signals *program);

/* Tells only the guard. */
void guard_note_signals(const struct task *task, uint64_t guard,
                        const struct program_signals *program);

/* Whether the seccomp filter of a stopped task is known to allow posix_spawn's call of clone. */
bool guard_may_use_clone(const struct task *task);

/* Lets it heal, unless the seccomp filter of a task may punish that. Every task must be held. */
void guard_decide_healing(struct space *space, uint64_t guard);

/* Returns whether the mapping is the code of a guard, and adds all of that to the journal. */
bool guard_adopt(struct space *space, const struct mapping *mapping);

/* For a killed holder's guard, once its breakpoints are gone. Every task must be held. */
void guard_retire(struct space *space, uint64_t guard);

/*
 * Gives the program its own signal actions back. If this fails the guard must stay mapped. Every
 * task must be held. Uses `remote`, and may end it.
 */
bool guard_uninstall(struct remote *remote, uint64_t guard);

bool guard_is_there(const struct space *space, uint64_t guard);

/* Before a debug register is set, which outlives us and so needs the guard for good. */
void guard_note_watch(struct space *space, uint64_t guard);
