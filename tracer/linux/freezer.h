/* The cgroup freezer, which `docker pause` and `systemctl freeze` use. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether the thread's cgroup is frozen, in version 1 or 2. False if that cannot be seen. */
bool freezer_holds(pid_t tid);
