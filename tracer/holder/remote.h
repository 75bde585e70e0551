/*
 * System calls made by a stopped task of the target, which ends up exactly as it was, even if the
 * holder dies in the middle. arch/remote_code.h tells how.
 */
#pragma once

#include "tracer/arch/remote_code.h"
#include "tracer/holder/state.h"

/* Starts zeroed, but for `task`. The first call begins it, and remote_end undoes that. */
struct remote {
    struct task *task;
    uint64_t code; /* where the calls are made from */
    bool bare;     /* from the target's own code, with its memory untouched */
    bool begun, broken, suspends_seccomp;
    bool shares_filter; /* the task is under a seccomp filter that we are under too */
    bool abandoned;     /* the task does not run now, and will leave our code by itself */
    struct registers saved;
    uint64_t signal_mask;
    struct remote_undo undo;
    pid_t child;        /* the last task that a call has made, as we number it */
    struct error error; /* why it is broken */
};

/*
 * Returns the result, or minus the error number, which is ESRCH if the scope is broken. A child
 * that the call makes exits as soon as it runs.
 */
long remote_call(struct remote *remote, long number, const uint64_t arguments[CPU_ARGUMENTS]);
#define REMOTE_CALL(remote, number, ...)                                                           \
    remote_call(remote, number, (const uint64_t[CPU_ARGUMENTS]){__VA_ARGS__})

static inline bool remote_failed(long result)
{
    return result < 0 && result > -4096;
}

/*
 * If the holder dies between the next call and remote_keep, the task undoes that call by this one:
 * SYS_munmap after an mmap, or SYS_close after a call that opens. Call remote_keep before the
 * target comes to need the result, or else remote_undo_now.
 */
void remote_undo_next(struct remote *remote, long number);
void remote_keep(struct remote *remote);

/* Makes the undoing call, so that it is made exactly once whenever the holder dies. */
void remote_undo_now(struct remote *remote);

/* Fails if the kernel would turn a system call from our code into a signal for this held task. */
bool remote_may_call(const struct task *task, struct error *error);

/* Says why `action`, such as "map memory", gave this result. Returns false. */
bool remote_explain(const struct remote *remote, const char *action, long result,
                    struct error *error);

/*
 * Copies up to REMOTE_DATA_SIZE bytes to where the task can read but not write them, in the place
 * of any before. Returns where, or 0.
 */
uint64_t remote_put(struct remote *remote, const void *bytes, size_t size);

/*
 * Begins the scope so that it ends with these registers, and not with those that the task has. The
 * first call makes that final, even if the holder dies.
 */
bool remote_begin_ending_with(struct remote *remote, const struct registers *registers);

/* Gives a task new registers and a new signal mask: both or neither, even if the holder dies. */
bool remote_set_state(struct task *task, const struct registers *registers, uint64_t signal_mask);

/* Opens /proc/PID/mem for a child at its first stop after fork, even if that is undumpable. */
int remote_open_child_memory(struct task *task);

/* If it made any call, the task is left in a PTRACE_EVENT_STOP. */
void remote_end(struct remote *remote);
