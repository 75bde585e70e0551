/* What a target's seccomp filters would do to a system call that only we cause it to make. */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>
#include <sys/types.h>

#include "tracer/linux/proc.h"

enum verdict { VERDICT_ALLOWED, VERDICT_FORBIDDEN, VERDICT_UNKNOWN };

/*
 * Forbidden if any of the calls is. For a stopped thread that is under seccomp. The verdict is
 * known if we can read its filters, which takes CAP_SYS_ADMIN, or are under them ourselves.
 */
enum verdict seccomp_judge(pid_t tid, const struct seccomp_data *calls, size_t count);

/* As seccomp_judge, for calls that may fail: they are forbidden only if they do worse. */
enum verdict seccomp_judge_optional(pid_t tid, const struct seccomp_data *calls, size_t count);

/*
 * Whether a task has a filter that is not provably ours too. The proof is an ancestor of both that
 * has as many filters as the task, since filters are inherited and never removed.
 */
bool seccomp_is_foreign(const struct proc_status *status);

/* Whether our own filters kill for this call. A child of ours tries it, once. */
bool seccomp_would_kill_us(const struct seccomp_data *call);
