/* The program's rt_sigprocmask, rt_sigaction and clone3, made so that the guard stays in force. */
#pragma once

#include "tracer/arch/registers.h"
#include "tracer/holder/state.h"

/*
 * `registers` are the task's, at a system call instruction. Returns true if the call has been made
 * for it, and they are now past it. Otherwise the task may make the call itself.
 */
bool signal_calls_make(struct task *task, struct registers *registers);

/* Likewise at a ROLE_CLONE_CALL, which it makes fail if the child would lose the guard. */
bool signal_calls_refuse_clone(struct task *task, struct registers *registers);
