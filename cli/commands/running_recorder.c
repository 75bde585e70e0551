#include "cli/commands/running_recorder.h"

#include <signal.h>
#include <sys/stat.h>

#include "common/containers.h"
#include "db/read/summary.h"
#include "db/read/trace_file.h"
#include "db/schema.h"
#include "tracer/linux/proc.h"

static bool read_recorder_pid(const char *path, pid_t *pid, struct error *error)
{
    AUTO_TRACE struct trace *trace = trace_open(path, error);
    struct summary *summary = trace ? summary_load(trace, error) : NULL;
    if (!summary)
        return false;
    *pid = (pid_t)summary->recorder_pid;
    summary_free(summary);
    return true;
}

/* The number comes from a file, and may mean another process in our PID namespace. */
static bool has_file_open(pid_t pid, int fd)
{
    struct stat ours, theirs;
    bool found = false;
    int *descriptors = pid > 0 && fstat(fd, &ours) == 0 ? proc_descriptors(pid) : NULL;
    FOR_EACH (number, descriptors) {
        AUTO_FREE char *path = xformat("/proc/%d/fd/%d", pid, *number);
        found |= stat(path, &theirs) == 0 && theirs.st_ino == ours.st_ino &&
                 theirs.st_dev == ours.st_dev;
    }
    arrfree(descriptors);
    return found;
}

static bool cannot_signal(const char *path, pid_t pid, struct error *error)
{
    return FAIL(error,
                "cannot signal the recorder of %s (pid %d); run this as its user, with sudo "
                "if it was, and in the same container",
                path, pid);
}

bool running_recorder_find(const char *path, struct running_recorder *recorder, struct error *error)
{
    recorder->fd = -1;
    if (!read_recorder_pid(path, &recorder->pid, error) ||
        (recorder->fd = trace_file_open(path, error)) < 0)
        return false;
    if (!schema_is_recording(recorder->fd))
        return FAIL(error, "%s is not being recorded: its recording has already ended", path);
    return has_file_open(recorder->pid, recorder->fd) || cannot_signal(path, recorder->pid, error);
}

bool running_recorder_signal(const struct running_recorder *recorder, const char *path, int number,
                             uint64_t value, struct error *error)
{
    if (sigqueue(recorder->pid, number, (union sigval){.sival_ptr = (void *)value}) != 0)
        return cannot_signal(path, recorder->pid, error);
    kill(recorder->pid, SIGCONT);
    return true;
}
