#include "tracer/watch/selector.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/containers.h"
#include "tracer/linux/proc.h"

enum { LONGEST_NAME = 15, DEEPEST_CGROUP = 32 };

bool selector_add_name(struct selector *selector, const char *pattern, struct error *error)
{
    if (!*pattern)
        return FAIL(error, "the name is empty");
    if (strlen(pattern) > LONGEST_NAME && !strpbrk(pattern, "|*?[({\\"))
        return FAIL(error, "the kernel keeps only %d characters of a name, so use '%.*s'",
                    LONGEST_NAME, LONGEST_NAME, basename(pattern));
    AUTO_FREE char *whole = xformat("^(%s)$", pattern);
    regex_t name;
    int failure = regcomp(&name, whole, REG_EXTENDED | REG_NOSUB);
    if (failure) {
        char cause[128];
        regerror(failure, &name, cause, sizeof cause);
        return FAIL(error, "'%s' is no regular expression: %s", pattern, cause);
    }
    arrput(selector->names, name);
    return true;
}

static bool has_chosen_name(const struct selector *selector, pid_t pid)
{
    char name[17] = "";
    if (!proc_thread_name(pid, pid, name))
        return false;
    FOR_EACH (pattern, selector->names)
        if (regexec(pattern, name, 0, NULL, 0) == 0)
            return true;
    return false;
}

/* People give a cgroup as its folder, or as /proc/PID/cgroup and systemctl print it. */
static char *cgroup_folder(const char *cgroup)
{
    static const char *const mounts[] = {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/",
                                         "/sys/fs/cgroup/systemd/", "/sys/fs/cgroup/memory/"};
    for (size_t i = 0; i < COUNT_OF(mounts); i++) {
        AUTO_FREE char *members = xformat("%s%s/cgroup.procs", mounts[i], cgroup);
        if (access(members, R_OK) == 0)
            return xformat("%s%s", mounts[i], cgroup);
    }
    return NULL;
}

bool selector_cgroup_exists(const char *cgroup)
{
    AUTO_FREE char *folder = cgroup_folder(cgroup);
    return folder != NULL;
}

/* Adds the processes of a cgroup and of those below it. */
static void add_members(const char *folder, int depth, pid_t **pids)
{
    AUTO_FREE char *path = xformat("%s/cgroup.procs", folder);
    FILE *members = fopen(path, "re");
    if (!members)
        return;
    for (char line[32]; fgets(line, sizeof line, members);)
        arrput(*pids, (pid_t)strtol(line, NULL, 10));
    fclose(members);

    DIR *listing = depth < DEEPEST_CGROUP ? opendir(folder) : NULL;
    if (!listing)
        return;
    for (struct dirent *entry; (entry = readdir(listing));) {
        if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        AUTO_FREE char *child = xformat("%s/%s", folder, entry->d_name);
        add_members(child, depth + 1, pids);
    }
    closedir(listing);
}

pid_t *selector_find(const struct selector *selector, bool (*is_known)(void *context, pid_t pid),
                     void *context)
{
    pid_t *members = NULL, *found = NULL;
    FOR_EACH (cgroup, selector->cgroups) {
        AUTO_FREE char *folder = cgroup_folder(*cgroup);
        if (folder)
            add_members(folder, 0, &members);
    }
    /* A process of another PID namespace is listed as 0. */
    FOR_EACH (pid, members)
        if (*pid > 0 && !is_known(context, *pid))
            arrput(found, *pid);
    arrfree(members);

    DIR *listing = selector->names ? opendir("/proc") : NULL;
    if (!listing)
        return found;
    for (struct dirent *entry; (entry = readdir(listing));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && !is_known(context, pid) && has_chosen_name(selector, pid))
            arrput(found, pid);
    }
    closedir(listing);
    return found;
}

void selector_free(struct selector *selector)
{
    FOR_EACH (name, selector->names)
        regfree(name);
    arrfree(selector->names);
    arrfree(selector->pids);
    arrfree(selector->cgroups);
}
