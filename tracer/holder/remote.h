/* System calls made by a stopped task of the target, which ends up exactly as it was. */
#pragma once

#include "tracer/arch/registers.h"
#include "tracer/holder/state.h"

/* Starts zeroed, but for `task`. The first call begins it, and remote_end undoes that. */
struct remote {
    struct task *task;
    uint64_t code; /* where the calls are made from */
    bool bare;     /* from the target's own code, with its memory untouched */
    bool begun, broken, suspends_seccomp;
    struct registers saved;
    uint64_t signal_mask, frame;
    uint8_t old_code[SYSCALL_CODE_SIZE];
    struct error error; /* why it is broken */
};

/* Returns the result, or minus the error number, which is ESRCH if the scope is broken. */
long remote_call(struct remote *remote, long number, const uint64_t arguments[CPU_ARGUMENTS]);
#define REMOTE_CALL(remote, number, ...)                                                           \
    remote_call(remote, number, (const uint64_t[CPU_ARGUMENTS]){__VA_ARGS__})

static inline bool remote_failed(long result)
{
    return result < 0 && result > -4096;
}

/* Says why `action`, such as "map memory", gave this result. Returns false. */
bool remote_explain(const struct remote *remote, const char *action, long result,
                    struct error *error);

/* Copies a few bytes to the task's stack, in the place of any before. Returns where, or 0. */
uint64_t remote_put(struct remote *remote, const void *bytes, size_t size);

/* Opens /proc/PID/mem for a child at its first stop after fork, even if that is undumpable. */
int remote_open_child_memory(struct task *task);

/* If it made any call, the task is left in a PTRACE_EVENT_STOP. */
void remote_end(struct remote *remote);
