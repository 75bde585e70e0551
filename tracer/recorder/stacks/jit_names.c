#include "tracer/recorder/stacks/jit_names.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/memory.h"
#include "db/schema.h"
#include "symbolizer/perf_map.h"
#include "symbolizer/target_file.h"
#include "tracer/linux/proc.h"

/* The start of a process is known to a second, and a file's time may be rounded down to two. */
enum { CLOCK_SLACK_SECONDS = 3 };

struct jit_names {
    pid_t pid;
    uid_t uid;
    time_t started;
    int root, fd;
    char *path;
    struct perf_map *map; /* NULL until there is a file */
    const char *refusal;  /* why the file at `path` is not read, or NULL */
};

struct jit_names *jit_names_new(pid_t pid)
{
    struct proc_status status = {0};
    pid_t tid = proc_live_thread(pid);
    proc_status(tid, &status);
    struct jit_names *names = xcalloc(1, sizeof *names);
    *names = (struct jit_names){
        .pid = pid,
        .uid = status.effective_uid,
        .started = proc_start_time(pid),
        .root = proc_open(tid, "root", O_PATH | O_DIRECTORY),
        .fd = -1,
        .path = xformat("/tmp/perf-%d.map", status.inner_tgid ? status.inner_tgid : pid)};
    return names;
}

void jit_names_free(struct jit_names *names)
{
    perf_map_free(names->map);
    memory_close_at(&names->fd);
    memory_close_at(&names->root);
    free(names->path);
    free(names);
}

/* Anyone can write to /tmp, and a number is used again once its process has ended. */
static const char *why_not_its_own(const struct jit_names *names, int fd)
{
    struct stat file;
    struct proc_status now;
    if (fstat(fd, &file) != 0)
        return "it cannot be examined";
    if (file.st_uid != 0 && file.st_uid != names->uid &&
        !(proc_status(names->pid, &now) && file.st_uid == now.effective_uid))
        return "it belongs to another user";
    if (file.st_mtime + CLOCK_SLACK_SECONDS < names->started)
        return "it is older than the process";
    return NULL;
}

/* A runtime may delete its map as it exits, so the old descriptor stays until there is a new one.
 */
static void reopen(struct jit_names *names)
{
    int fd = target_file_open_unlinked(names->root, names->path);
    if (fd >= 0)
        names->refusal = why_not_its_own(names, fd);
    else if (errno != ENOENT)
        names->refusal = errno == ELOOP    ? "it is a link"
                         : errno == EINVAL ? "it is not a regular file"
                                           : "it cannot be opened";
    if (fd < 0 || names->refusal) {
        memory_close_at(&fd);
        return;
    }
    memory_close_at(&names->fd);
    names->fd = fd;
}

bool jit_names_refresh(struct jit_names *names)
{
    if (names->root >= 0)
        reopen(names);
    if (names->fd < 0)
        return false;
    if (!names->map)
        names->map = perf_map_new();
    uint64_t before = perf_map_generation(names->map);
    perf_map_update(names->map, names->fd);
    return perf_map_generation(names->map) != before;
}

const char *jit_names_lookup(struct jit_names *names, uint64_t address)
{
    return names->map ? perf_map_lookup(names->map, address) : NULL;
}

char *jit_names_problem(const struct jit_names *names)
{
    if (names->refusal)
        return xformat(SCHEMA_NAMES_NOTE "the JIT code of process %d are missing: %s was not read, "
                                         "since %s; if you trust it, give it to 'alloctrace "
                                         "symbolize --perf-map'",
                       names->pid, names->path, names->refusal);
    if (names->map && perf_map_is_partial(names->map))
        return xformat(SCHEMA_NAMES_NOTE "the JIT code of process %d are missing: only the newest "
                                         "million lines or %d MiB of %s were read",
                       names->pid, PERF_MAP_MOST_BYTES >> 20, names->path);
    return NULL;
}
