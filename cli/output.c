#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/memory.h"
#include "db/read/trace_file.h"

static mode_t usual_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static bool cannot_write(const struct output *output, struct error *error)
{
    return FAIL(error, "cannot write %s: %s", output->name, strerror(errno));
}

bool output_open(struct output *output, const char *path, struct error *error)
{
    *output = (struct output){.file = stdout, .name = path};
    if (!path || strcmp(path, "-") == 0)
        return true;
    struct stat status;
    if (trace_file_is_database(path))
        return FAIL(error,
                    "will not replace %s: it is a trace or another database; give -o a "
                    "new name",
                    path);

    /* A link may be one such as /dev/stdout, which is not ours to replace. */
    bool exists = lstat(path, &status) == 0;
    if (exists && (!S_ISREG(status.st_mode) || access(path, W_OK) != 0))
        return (output->file = fopen(path, "we")) || cannot_write(output, error);

    output->draft = xformat("%s.XXXXXX", path);
    int fd = mkostemp(output->draft, O_CLOEXEC);
    if (fd >= 0 && (output->file = fdopen(fd, "w"))) {
        fchmod(fd, exists ? status.st_mode & 0777 : usual_mode());
        return true;
    }
    cannot_write(output, error);
    free(output->draft);
    return false;
}

bool output_close(struct output *output, bool keep, struct error *error)
{
    if (output->file == stdout)
        return keep;
    bool written = !ferror(output->file);
    written &= fclose(output->file) == 0;
    if (keep && (!written || (output->draft && rename(output->draft, output->name) != 0)))
        keep = cannot_write(output, error);
    if (output->draft && !keep)
        unlink(output->draft);
    free(output->draft);
    return keep;
}
