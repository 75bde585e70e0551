/* What a target's seccomp filters would do to a system call that only we cause it to make. */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>
#include <sys/types.h>

enum verdict { VERDICT_ALLOWED, VERDICT_FORBIDDEN, VERDICT_UNKNOWN };

/*
 * Forbidden if any of the calls is. For a stopped thread that is under seccomp; reading its filters
 * takes CAP_SYS_ADMIN.
 */
enum verdict seccomp_judge(pid_t tid, const struct seccomp_data *calls, size_t count);
