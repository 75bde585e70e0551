#include "tracer/recorder/stacks/jit_names.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/containers.h"
#include "db/schema.h"
#include "symbolizer/perf_map.h"
#include "symbolizer/target_file.h"
#include "tracer/linux/proc.h"
#include "tracer/recorder/ledger/hash_table.h"

/* The start of a process is known to a second, and a file's time may be rounded down to two. */
enum { CLOCK_SLACK_SECONDS = 3 };

struct named_address {
    uint64_t address;
    uint64_t name_hash; /* 0 once the map has given the address to other code */
};

struct jit_names {
    pid_t pid;
    uid_t first_uid;
    struct target_user user; /* as last seen, since a server may drop its rights */
    time_t started;
    int root, fd;
    char *path;
    struct perf_map *map; /* NULL until there is a file */
    const char *refusal;  /* why the file at `path` is not read, or NULL */

    struct hash_table named;
    uint64_t checked_generation; /* the map's, when `named` was last compared with it */
    size_t reused;               /* addresses that have been seen under a second name */
};

struct jit_names *jit_names_new(pid_t pid)
{
    struct proc_status status = {0};
    pid_t tid = proc_live_thread(pid);
    proc_status(tid, &status);
    struct jit_names *names = xcalloc(1, sizeof *names);
    *names = (struct jit_names){
        .pid = pid,
        .first_uid = status.effective_uid,
        .user = {status.effective_uid, status.effective_gid},
        .started = proc_start_time(pid),
        .root = proc_open(tid, "root", O_PATH | O_DIRECTORY),
        .fd = -1,
        .path = xformat("/tmp/perf-%d.map", status.inner_tgid ? status.inner_tgid : pid)};
    return names;
}

void jit_names_free(struct jit_names *names)
{
    perf_map_free(names->map);
    hash_clear(&names->named);
    memory_close_at(&names->fd);
    memory_close_at(&names->root);
    free(names->path);
    free(names);
}

/* Anyone can write to /tmp, and a number is used again once its process has ended. */
static const char *why_not_its_own(const struct jit_names *names, int fd)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return "it cannot be examined";
    if (file.st_uid != 0 && file.st_uid != names->first_uid && file.st_uid != names->user.uid)
        return "it belongs to another user";
    if (file.st_mtime + CLOCK_SLACK_SECONDS < names->started)
        return "it is older than the process";
    return NULL;
}

static const char *why_not_opened(int cause)
{
    switch (cause) {
    case ELOOP:
        return "it is a link";
    case EINVAL:
        return "it is not a regular file";
    case EACCES:
        return "the process's own user may not read it";
    default:
        return "it cannot be opened";
    }
}

/* A runtime may delete its map as it exits, so the old descriptor stays until there is another. */
static void reopen(struct jit_names *names)
{
    struct proc_status now;
    if (proc_status(names->pid, &now))
        names->user = (struct target_user){now.effective_uid, now.effective_gid};
    int fd = target_file_open_unlinked(names->user, names->root, names->path);
    if (fd >= 0)
        names->refusal = why_not_its_own(names, fd);
    else if (errno != ENOENT)
        names->refusal = why_not_opened(errno);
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

static uint64_t hash_name(const char *name)
{
    return hash_bytes(0, name, strlen(name)) | 1;
}

const char *jit_names_lookup(struct jit_names *names, uint64_t address)
{
    const char *name = names->map ? perf_map_lookup(names->map, address) : NULL;
    if (!name || !address)
        return name;
    const struct named_address *earlier = hash_find(&names->named, sizeof *earlier, address);
    names->reused += earlier && !earlier->name_hash;
    struct named_address *entry = hash_get(&names->named, sizeof *entry, address);
    entry->name_hash = hash_name(name);
    return name;
}

uint64_t *jit_names_take_replaced(struct jit_names *names)
{
    if (!names->map || names->checked_generation == perf_map_generation(names->map))
        return NULL;
    names->checked_generation = perf_map_generation(names->map);
    uint64_t *replaced = NULL, cursor = 0;
    for (struct named_address *entry; (entry = hash_next(&names->named, sizeof *entry, &cursor));) {
        const char *name = entry->name_hash ? perf_map_lookup(names->map, entry->address) : NULL;
        if (name && hash_name(name) != entry->name_hash) {
            entry->name_hash = 0;
            arrput(replaced, entry->address);
        }
    }
    return replaced;
}

char *jit_names_doubt(const struct jit_names *names)
{
    if (!names->reused)
        return NULL;
    return xformat("process %d replaced JIT code at %zu of the addresses in its stacks; until %s "
                   "said so, their blocks went to the earlier code's name",
                   names->pid, names->reused, names->path);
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
