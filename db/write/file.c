#include "db/write/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/memory.h"
#include "db/schema.h"

static bool cannot_create(const char *path, struct error *error)
{
    return FAIL(error, "cannot create %s: %s; name another file with -o", path, strerror(errno));
}

bool writer_file_check(const char *path, bool force, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) == 0) {
        if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
            return FAIL(error, "cannot record into %s: it is not a regular file; name one with -o",
                        path);
        AUTO_CLOSE int old = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (old >= 0 && schema_is_recording(old))
            return FAIL(error, "%s is being recorded; end that with 'alloctrace stop', or use -o",
                        path);
        if (!force)
            return FAIL(error, "%s exists; replace it with --force, or name another file with -o",
                        path);
    } else if (errno != ENOENT || !*path) {
        return cannot_create(path, error);
    }
    AUTO_FREE char *copy = xstrdup(path);
    return access(dirname(copy), W_OK | X_OK) == 0 || cannot_create(path, error);
}

bool writer_file_give_to_sudo_user(int fd)
{
    const char *uid = getenv("SUDO_UID"), *gid = getenv("SUDO_GID");
    return geteuid() == 0 && uid && gid &&
           fchown(fd, (uid_t)strtoul(uid, NULL, 10), (gid_t)strtoul(gid, NULL, 10)) == 0;
}

int writer_file_create(const char *path, bool force, char **real_path, struct error *error)
{
    if (!writer_file_check(path, force, error))
        return -1;
    AUTO_FREE char *for_folder = xstrdup(path), *for_name = xstrdup(path);
    AUTO_FREE char *folder = realpath(dirname(for_folder), NULL);
    if (force)
        unlink(path);
    int fd = folder ? open(path, O_RDWR | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0600) : -1;
    if (fd < 0) {
        cannot_create(path, error);
        return -1;
    }
    /* SQLite would take the log of an earlier trace for this one's. */
    static const char *const suffixes[] = {"-wal", "-shm", "-journal"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        AUTO_FREE char *side_file = xformat("%s%s", path, suffixes[i]);
        unlink(side_file);
    }
    /* A file system without owners or locks is no reason to refuse. */
    writer_file_give_to_sudo_user(fd);
    schema_lock_recording(fd);
    *real_path = xformat("%s/%s", folder, basename(for_name));
    return fd;
}
