/* An address space and its tasks. Its states are drawn in state.h, and hold.c moves it along. */
#pragma once

#include "tracer/holder/state.h"

/* The new space is running, and has no tasks yet. */
struct space *space_new(struct holder *holder, pid_t pid, enum origin origin);

/* For a child of fork, which has a copy of all that we did to `parent`, and wants it undone. */
struct space *space_fork(const struct space *parent, pid_t pid);

void space_free(struct space *space);

/* Asserts that the old state leads to the new one, and what holds in the new one. */
void space_enter(struct space *space, enum space_state state);

/* Whether a task that stops is to stay held, since a hold is on or about to begin. */
bool space_is_gathering(const struct space *space);

/*
 * Writes to its memory, even to code. A kernel may forbid that through /proc/PID/mem
 * (proc_mem.force_override), so it then goes through any task that is stopped.
 */
bool space_write(const struct space *space, uint64_t address, const void *bytes, size_t size);

/*
 * With proc_mem.force_override=ptrace, /proc/PID/mem writes code only while the task that it was
 * opened through is traced. Once that task is gone, this opens it again through another.
 */
void space_keep_memory_writable(struct space *space, const struct task *stopped);

/*
 * One held task of each thread group, as an stb_ds array for the caller to free. A child of vfork
 * is a group of its own. `*complete` tells whether every group has such a task.
 */
struct task **space_group_members(const struct space *space, bool *complete);

/* Any task that is held, or NULL. */
struct task *space_held_task(const struct space *space);
