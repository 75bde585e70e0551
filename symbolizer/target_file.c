#include "symbolizer/target_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdbool.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/memory.h"

/* Real debug data compresses by a factor of 3 to 15. */
enum { LEAST_BUDGET = 64 << 20, MOST_COMPRESSION = 32 };

/* Returns a descriptor that only names the file: opening a FIFO can block, and a device can act. */
static int locate(int root_fd, const char *path, int flags)
{
    flags |= O_PATH | O_CLOEXEC;
    if (root_fd < 0)
        return open(path, flags);
    struct open_how how = {.flags = (unsigned)flags,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof how);
    if (fd >= 0 || (errno != ENOSYS && errno != EPERM))
        return fd;
    /* Before Linux 5.6 a link can lead out of the root, though not to a file that matches. */
    return openat(root_fd, path + strspn(path, "/"), flags);
}

/* Goes through the descriptor, since by now the path may name something else. */
static int open_located(int root_fd, const char *path, int flags)
{
    int handle = locate(root_fd, path, flags), fd = -1;
    struct stat status;
    if (handle < 0)
        return -1;
    if (fstat(handle, &status) != 0) {
        errno = EIO;
    } else if (flags & O_NOFOLLOW && (S_ISLNK(status.st_mode) || status.st_nlink > 1)) {
        errno = ELOOP;
    } else if (!S_ISREG(status.st_mode)) {
        errno = EINVAL;
    } else {
        /* O_NONBLOCK, or a lease on the file could make us wait. */
        AUTO_FREE char *name = xformat("/proc/self/fd/%d", handle);
        fd = open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    }
    int cause = errno;
    close(handle);
    errno = cause;
    return fd;
}

int target_file_open(int root_fd, const char *path)
{
    return open_located(root_fd, path, 0);
}

/* These calls change only the calling thread. The C library's setgroups would change them all. */
static int open_as(struct target_user user, int root_fd, const char *path, int flags)
{
    if (geteuid() != 0 || user.uid == 0)
        return open_located(root_fd, path, flags);
    int group_count = getgroups(0, NULL);
    AUTO_FREE gid_t *groups = xcalloc((size_t)group_count + 1, sizeof *groups);
    group_count = getgroups(group_count, groups);

    syscall(SYS_setgroups, 0, NULL);
    setfsgid(user.gid);
    setfsuid(user.uid);
    /* setfsuid reports no error, but a second call says whether the first took effect. */
    errno = EACCES;
    int fd = (uid_t)setfsuid(user.uid) == user.uid ? open_located(root_fd, path, flags) : -1;
    int cause = errno;
    setfsuid(0);
    setfsgid(getegid());
    syscall(SYS_setgroups, group_count, groups);
    errno = cause;
    return fd;
}

int target_file_open_as(struct target_user user, int root_fd, const char *path)
{
    return open_as(user, root_fd, path, 0);
}

int target_file_open_unlinked(struct target_user user, int root_fd, const char *path)
{
    return open_as(user, root_fd, path, O_NOFOLLOW);
}

uint64_t target_file_budget_for(uint64_t stored)
{
    return LEAST_BUDGET + MOST_COMPRESSION * stored;
}

uint64_t target_file_budget(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return 0;
    /* Some file systems compress, or count no blocks, so blocks decide only if there is a hole. */
    off_t hole = lseek(fd, 0, SEEK_HOLE);
    bool sparse = hole >= 0 && hole < status.st_size;
    return target_file_budget_for((uint64_t)(sparse ? status.st_blocks * 512 : status.st_size));
}
