#include "tracer/recorder/oom.h"

#include <stdlib.h>

#include "common/clock.h"

#define READING_INTERVAL (20 * SECOND)

void oom_watch_begin(struct oom_watch *watch, pid_t pid, int64_t now)
{
    *watch = (struct oom_watch){.cgroup = cgroup_memory_folder(pid), .read_at = now};
    watch->older = watch->newer = cgroup_oom_kills(watch->cgroup);
}

void oom_watch_refresh(struct oom_watch *watch, int64_t now)
{
    if (now - watch->read_at < READING_INTERVAL)
        return;
    watch->older = watch->newer;
    watch->newer = cgroup_oom_kills(watch->cgroup);
    watch->read_at = now;
}

const char *oom_watch_blame(const struct oom_watch *watch)
{
    struct oom_kills kills = cgroup_oom_kills(watch->cgroup);
    /* A service manager may have removed the cgroup already. */
    if (kills.in_cgroup >= 0 && watch->older.in_cgroup >= 0)
        return kills.in_cgroup > watch->older.in_cgroup ? " from the OOM killer" : "";
    return kills.in_machine > watch->older.in_machine ? ", probably from the OOM killer" : "";
}

void oom_watch_end(struct oom_watch *watch)
{
    free(watch->cgroup);
    watch->cgroup = NULL;
}
