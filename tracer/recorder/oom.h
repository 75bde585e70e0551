/* Tells whether a SIGKILL came from the OOM killer, by the kernel's counts of its kills. */
#pragma once

#include <sys/types.h>

#include "tracer/linux/cgroup.h"

/* Starts zeroed. */
struct oom_watch {
    char *cgroup; /* its folder; or NULL */
    /* A large process takes seconds to die, so the newer reading may have its kill already. */
    struct oom_kills older, newer;
    int64_t read_at;
};

void oom_watch_begin(struct oom_watch *watch, pid_t pid, int64_t now);

/* To be called now and then. */
void oom_watch_refresh(struct oom_watch *watch, int64_t now);

/* Just after a SIGKILL: "" or words to add to it, such as " from the OOM killer". */
const char *oom_watch_blame(const struct oom_watch *watch);

void oom_watch_end(struct oom_watch *watch);
