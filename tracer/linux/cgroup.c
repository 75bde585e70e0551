#include "tracer/linux/cgroup.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/memory.h"

/* What the two versions of the memory controller call things. */
static const struct controller {
    const char *file_system;
    const char *option; /* of its mount, and in /proc/PID/cgroup */
    const char *limits[2], *usage, *cache_keys[2], *events;
} controllers[] = {
    {"cgroup2",
     "",
     {"memory.max", "memory.high"},
     "memory.current",
     {"inactive_file ", "active_file "},
     "memory.events"},
    {"cgroup",
     "memory",
     {"memory.limit_in_bytes"},
     "memory.usage_in_bytes",
     {"total_inactive_file ", "total_active_file "},
     "memory.oom_control"},
};

/* The number after `key` at the start of a line, or -1. */
static int64_t read_number(const char *folder, const char *name, const char *key)
{
    AUTO_FREE char *path = xformat("%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    long long number = -1;
    for (char line[256]; file && number < 0 && fgets(line, sizeof line, file);)
        if (strncmp(line, key, strlen(key)) == 0 &&
            sscanf(line + strlen(key), "%lld", &number) != 1)
            number = -1;
    if (file)
        fclose(file);
    return number;
}

static bool list_has(const char *list, const char *word)
{
    AUTO_FREE char *padded_list = xformat(",%s,", list), *padded_word = xformat(",%s,", word);
    return strstr(padded_list, padded_word);
}

/* The process's cgroup under this controller, which the caller frees; or NULL. */
static char *cgroup_of(pid_t pid, const struct controller *controller)
{
    AUTO_FREE char *path = xformat("/proc/%d/cgroup", pid);
    FILE *file = fopen(path, "re");
    char *found = NULL;
    for (char line[PATH_MAX]; file && !found && fgets(line, sizeof line, file);) {
        char *rest = line;
        strsep(&rest, ":");
        const char *names = strsep(&rest, ":");
        if (rest && list_has(names, controller->option))
            found = xstrdup(strsep(&rest, "\n"));
    }
    if (file)
        fclose(file);
    return found;
}

bool cgroup_is_ours(pid_t pid)
{
    for (size_t i = 0; i < COUNT_OF(controllers); i++) {
        AUTO_FREE char *theirs = cgroup_of(pid, &controllers[i]);
        AUTO_FREE char *ours = cgroup_of(getpid(), &controllers[i]);
        if (theirs && ours && strcmp(theirs, ours) != 0)
            return false;
    }
    return true;
}

/* The folder of `cgroup`, which the caller frees; or NULL. Sets the length of its mount point. */
static char *folder_of(const char *cgroup, const struct controller *controller, size_t *top)
{
    FILE *file = fopen("/proc/self/mountinfo", "re");
    char *found = NULL;
    for (char line[PATH_MAX]; file && !found && fgets(line, sizeof line, file);) {
        char root[1024], point[1024], type[32], options[256];
        const char *tail = strstr(line, " - ");
        if (!tail || sscanf(line, "%*s %*s %*s %1023s %1023s", root, point) != 2 ||
            sscanf(tail, " - %31s %*s %255s", type, options) != 2 ||
            strcmp(type, controller->file_system) != 0 ||
            (*controller->option && !list_has(options, controller->option)))
            continue;
        size_t shared = strcmp(root, "/") == 0 ? 0 : strlen(root);
        if (strncmp(cgroup, root, shared) != 0 || strncmp(cgroup + shared, "/..", 3) == 0)
            continue;
        found = xformat("%s%s", point, strcmp(cgroup + shared, "/") == 0 ? "" : cgroup + shared);
        *top = strlen(point);
    }
    if (file)
        fclose(file);
    return found;
}

static void apply_limits(const char *folder, const struct controller *controller,
                         struct memory_room *room)
{
    for (size_t i = 0; i < COUNT_OF(controller->limits) && controller->limits[i]; i++) {
        int64_t limit = read_number(folder, controller->limits[i], "");
        if (limit < 0)
            continue;
        int64_t used = read_number(folder, controller->usage, "");
        for (size_t key = 0; key < COUNT_OF(controller->cache_keys); key++)
            used -= read_number(folder, "memory.stat", controller->cache_keys[key]);
        int64_t left = used < 0 ? limit : used < limit ? limit - used : 0;
        if (left < room->bytes) {
            room->bytes = left;
            room->limit = limit;
            snprintf(room->cgroup, sizeof room->cgroup, "%s", folder);
        }
    }
}

void cgroup_memory_room(pid_t pid, struct memory_room *room)
{
    room->bytes = read_number("/proc", "meminfo", "MemAvailable:") * 1024;
    room->limit = read_number("/proc", "meminfo", "MemTotal:") * 1024;
    room->cgroup[0] = '\0';
    for (size_t i = 0; i < COUNT_OF(controllers); i++) {
        size_t top = 0;
        AUTO_FREE char *cgroup = cgroup_of(pid, &controllers[i]);
        AUTO_FREE char *folder = cgroup ? folder_of(cgroup, &controllers[i], &top) : NULL;
        /* Each cgroup above it limits it too. */
        for (char *slash; folder && strlen(folder) >= top && (slash = strrchr(folder, '/'));
             *slash = '\0')
            apply_limits(folder, &controllers[i], room);
    }
}

static int64_t oom_kills_in(const char *folder)
{
    int64_t kills = -1;
    for (size_t i = 0; folder && kills < 0 && i < COUNT_OF(controllers); i++)
        kills = read_number(folder, controllers[i].events, "oom_kill ");
    return kills;
}

char *cgroup_memory_folder(pid_t pid)
{
    for (size_t i = 0; i < COUNT_OF(controllers); i++) {
        size_t top = 0;
        AUTO_FREE char *cgroup = cgroup_of(pid, &controllers[i]);
        AUTO_FREE char *folder = cgroup ? folder_of(cgroup, &controllers[i], &top) : NULL;
        for (char *slash; folder && strlen(folder) >= top && (slash = strrchr(folder, '/'));
             *slash = '\0')
            if (oom_kills_in(folder) >= 0)
                return xstrdup(folder);
    }
    return NULL;
}

struct oom_kills cgroup_oom_kills(const char *folder)
{
    return (struct oom_kills){oom_kills_in(folder), read_number("/proc", "vmstat", "oom_kill ")};
}
