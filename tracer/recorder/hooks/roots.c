#include "tracer/recorder/hooks/roots.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/containers.h"
#include "tracer/linux/proc.h"

struct root {
    int fd;
    dev_t device;
    ino_t inode, mount_namespace;
    size_t users;
};

int roots_open(struct roots *roots, pid_t tid)
{
    int fd = proc_open(tid, "root", O_PATH | O_DIRECTORY);
    if (fd < 0)
        return -1;
    AUTO_FREE char *path = xformat("/proc/%d/ns/mnt", tid);
    struct stat folder = {0}, mounts = {0};
    bool identified = fstat(fd, &folder) == 0 && stat(path, &mounts) == 0;
    FOR_EACH (root, roots->all) {
        if (identified && root->device == folder.st_dev && root->inode == folder.st_ino &&
            root->mount_namespace == mounts.st_ino) {
            close(fd);
            root->users++;
            return root->fd;
        }
    }
    arrput(roots->all, ((struct root){fd, folder.st_dev, folder.st_ino, mounts.st_ino, 1}));
    return fd;
}

void roots_release(struct roots *roots, int fd)
{
    FOR_EACH (root, roots->all) {
        if (root->fd == fd && --root->users == 0) {
            close(fd);
            *root = arrpop(roots->all);
            break;
        }
    }
    if (!arrlen(roots->all))
        arrfree(roots->all);
}
