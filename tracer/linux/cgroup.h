/* How much memory a process can still take, by its cgroups (version 1 or 2) and the machine. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct memory_room {
    int64_t bytes; /* counting page cache that the kernel can drop as free */
    int64_t limit; /* of that cgroup, or the machine's memory */
    /* The folder of the cgroup that leaves the least, or "" if the machine does. */
    char cgroup[PATH_MAX];
};

/* Whether the process is in the memory cgroup that we are in. */
bool cgroup_is_ours(pid_t pid);

/* Cgroups that are not visible from our mount and cgroup namespaces are not counted. */
void cgroup_memory_room(pid_t pid, struct memory_room *room);

/* The folder of the nearest cgroup that accounts for its memory, or NULL. The caller frees it. */
char *cgroup_memory_folder(pid_t pid);

/* How many processes the out-of-memory killer has killed so far. Each is -1 if it is unknown. */
struct oom_kills {
    int64_t in_cgroup, in_machine;
};

/* `folder` may be NULL. */
struct oom_kills cgroup_oom_kills(const char *folder);
