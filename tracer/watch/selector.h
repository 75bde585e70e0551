/* Which processes `watch` is to record. */
#pragma once

#include <regex.h>
#include <sys/types.h>

#include "common/error.h"

/* Each is an stb_ds array. A process is chosen if anything here matches it. */
struct selector {
    pid_t *pids; /* each is forgotten once it has been found, since its number may be reused */
    regex_t *names;
    const char **cgroups;
};

/* `pattern` must match all of a process's name, as for pgrep -x. */
bool selector_add_name(struct selector *selector, const char *pattern, struct error *error);

/* Whether the folder of a --cgroup exists now. A service's is absent while the service is down. */
bool selector_cgroup_exists(const char *cgroup);

/*
 * An stb_ds array, which may have repeats, of the processes that match by name or by cgroup.
 * Those for which `is_known` holds are left out, which saves reading their names.
 */
pid_t *selector_find(const struct selector *selector, bool (*is_known)(void *context, pid_t pid),
                     void *context);

void selector_free(struct selector *selector);
