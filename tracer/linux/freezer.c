#include "tracer/linux/freezer.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/memory.h"
#include "tracer/linux/proc.h"

static const struct hierarchy {
    const char *controller; /* as between the colons of a line of /proc/PID/cgroup */
    const char *mount, *file, *frozen;
} hierarchies[] = {
    {"::", "/sys/fs/cgroup", "cgroup.events", "frozen 1"},
    {"::", "/sys/fs/cgroup/unified", "cgroup.events", "frozen 1"},
    {":freezer:", "/sys/fs/cgroup/freezer", "freezer.state", "FROZEN"},
};

static bool is_frozen_in(const struct hierarchy *hierarchy, const char *cgroups)
{
    const char *group = strstr(cgroups, hierarchy->controller);
    if (!group)
        return false;
    group += strlen(hierarchy->controller);
    AUTO_FREE char *path =
        xformat("%s%.*s/%s", hierarchy->mount, (int)strcspn(group, "\n"), group, hierarchy->file);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char state[128] = "";
    return fd >= 0 && read(fd, state, sizeof state - 1) > 0 && strstr(state, hierarchy->frozen);
}

bool freezer_holds(pid_t tid)
{
    AUTO_CLOSE int fd = proc_open(tid, "cgroup", O_RDONLY);
    char cgroups[8192] = "";
    if (fd < 0 || read(fd, cgroups, sizeof cgroups - 1) <= 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(hierarchies); i++)
        if (is_frozen_in(&hierarchies[i], cgroups))
            return true;
    return false;
}
