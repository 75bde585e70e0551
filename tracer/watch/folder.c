#include "tracer/watch/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/containers.h"
#include "db/series.h"
#include "db/write/file.h"

/* A watcher that has just been killed may hold the lock for a moment more. */
#define LOCK_PATIENCE SECOND

static bool lock(int fd)
{
    int64_t deadline = clock_now() + LOCK_PATIENCE;
    /* A file system without locks is no reason to refuse. */
    while (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (clock_now() > deadline)
            return false;
        clock_sleep(20 * MILLISECOND);
    }
    return true;
}

int folder_claim(const char *path, struct error *error)
{
    bool is_new = mkdir(path, 0700) == 0;
    int fd = is_new || errno == EEXIST ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd < 0 || access(path, W_OK | X_OK) != 0) {
        error_set(error, "cannot write into the folder %s: %s; name another with --dir", path,
                  strerror(errno));
    } else if (!lock(fd)) {
        error_set(error, "another alloctrace watch is using %s; end it, or name another --dir",
                  path);
    } else {
        if (is_new)
            writer_file_give_to_sudo_user(fd);
        return fd;
    }
    memory_close_at(&fd);
    return -1;
}

int64_t folder_prune(const char *path, int64_t aim, int64_t limit)
{
    struct series_file *files;
    if (!series_list(path, &files, &(struct error){0}))
        return 0;
    int64_t used = 0;
    FOR_EACH (file, files)
        used += file->bytes;
    /* A draft that nobody is writing was left by a watcher that was killed. */
    FOR_EACH (file, files)
        if (!file->is_last && (used > aim || file->is_draft) && series_delete(file->path))
            used -= file->bytes;
    FOR_EACH (file, files)
        if (file->is_last && used > limit && series_delete(file->path))
            used -= file->bytes;
    series_free(files);
    return used;
}
