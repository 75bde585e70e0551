#include "tracer/scan/image/mapped_files.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "common/containers.h"
#include "symbolizer/target_file.h"

static int open_mapped(pid_t tid, const struct mapping *mapping)
{
    AUTO_FREE char *by_range =
        xformat("/proc/%d/map_files/%lx-%lx", tid, mapping->start, mapping->end);
    int fd = target_file_open(-1, by_range);
    if (fd >= 0)
        return fd;
    AUTO_FREE char *exe = xformat("/proc/%d/exe", tid);
    char exe_path[PATH_MAX] = "";
    if (readlink(exe, exe_path, sizeof exe_path - 1) > 0 && strcmp(exe_path, mapping->path) == 0)
        return target_file_open(-1, exe);
    /* The path of a file that has been replaced ends with " (deleted)", and so finds nothing. */
    AUTO_CLOSE int root = proc_open(tid, "root", O_PATH | O_DIRECTORY);
    return root < 0 ? -1 : target_file_open(root, mapping->path);
}

void mapped_files_add(struct mapped_files *files, pid_t tid, const struct mapping *mapping)
{
    if (!files->by_path)
        sh_new_strdup(files->by_path);
    if (shgeti(files->by_path, mapping->path) < 0)
        shput(files->by_path, mapping->path, open_mapped(tid, mapping));
}

int mapped_files_open(const struct mapped_files *files, const char *path)
{
    struct mapped_file *by_path = files->by_path;
    ptrdiff_t index = by_path ? shgeti(by_path, path) : -1;
    return index < 0 ? -1 : fcntl(by_path[index].value, F_DUPFD_CLOEXEC, 0);
}

void mapped_files_destroy(struct mapped_files *files)
{
    for (ptrdiff_t i = 0; i < shlen(files->by_path); i++)
        memory_close_at(&files->by_path[i].value);
    shfree(files->by_path);
}
