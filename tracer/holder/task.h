/* One traced task. Any of these calls may find the task gone; waitid reports its end later. */
#pragma once

#include <signal.h>
#include <sys/ptrace.h>

#include "tracer/arch/registers.h"
#include "tracer/holder/state.h"
#include "tracer/protocol/guard.h"

/* Never PTRACE_O_EXITKILL. */
#define TASK_OPTIONS                                                                               \
    (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |      \
     PTRACE_O_TRACEVFORKDONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)

/*
 * The standard signals that a mask can hold, but for SIGTRAP. libc keeps the next ones to itself.
 */
#define OTHER_SIGNALS                                                                              \
    ((SIGNAL_BIT(32) - 1) & ~(SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP)))

struct task *task_find(struct holder *holder, pid_t tid);

/* Adds a running task, in no space yet. */
struct task *task_new(struct holder *holder, pid_t tid);
void task_join(struct task *task, struct space *space, pid_t tgid);

/* Forgets the task. Its space stays, even with no task left. */
void task_free(struct holder *holder, struct task *task);

/* Tells the recorder and the engine of a stopped task, once, if its space is being recorded. */
void task_announce(struct task *task);

/* Tells the recorder that it has ended. */
void task_farewell(struct task *task, bool with_name);

void task_interrupt(struct task *task);

/* Lets it go on. While its space is being held, it stops again before it runs any code. */
void task_resume(struct task *task, int signal);

/* From a PTRACE_EVENT_STOP, keeping it stopped if job control has it so. */
void task_release(struct task *task);

/* Lets a held task go on to the delivery of a pending signal. */
void task_take_signal(struct task *task);

/* Moves it from any stop to a PTRACE_EVENT_STOP. `signal` must be 0, or blocked. */
bool task_stop_again(struct task *task, int signal);

/* At a STOP_INTERRUPTED or STOP_JOB_CONTROL. */
void task_note_stop(struct task *task, const struct stop *stop);

/* Whether the signal is queued for the task, or if `shared` for its process. `info` may be NULL. */
bool task_find_pending(const struct task *task, int signal, bool shared, siginfo_t *info);

/* A bit for each signal that is queued for its process. */
uint64_t task_shared_pending(const struct task *task);

bool task_get_mask(const struct task *task, uint64_t *mask);
bool task_set_mask(const struct task *task, uint64_t mask);
