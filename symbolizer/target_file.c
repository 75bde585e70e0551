#include "symbolizer/target_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/memory.h"

static int open_under(int root_fd, const char *path, int flags)
{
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

static bool is_regular(int fd)
{
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

/* Opening a FIFO can block and opening a device can act, so look before opening. */
int target_file_open(int root_fd, const char *path)
{
    AUTO_CLOSE int handle = open_under(root_fd, path, O_PATH | O_CLOEXEC);
    if (!is_regular(handle))
        return -1;
    int fd = open_under(root_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (is_regular(fd))
        return fd;
    memory_close_at(&fd);
    return -1;
}
