/* alloctrace stop FILE */
#include <signal.h>
#include <sys/stat.h>

#include "cli/command.h"
#include "common/clock.h"
#include "common/containers.h"
#include "db/read/summary.h"
#include "db/read/trace_file.h"
#include "db/schema.h"
#include "tracer/linux/proc.h"

#define PATIENCE (60 * SECOND)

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

static bool stop(const char *path, struct error *error)
{
    pid_t pid;
    if (!read_recorder_pid(path, &pid, error))
        return false;
    AUTO_CLOSE int fd = trace_file_open(path, error);
    if (fd < 0)
        return false;
    if (!schema_is_recording(fd))
        return FAIL(error, "%s is not being recorded: its recording has already ended", path);
    if (!has_file_open(pid, fd) || kill(pid, SIGUSR1) != 0)
        return FAIL(error,
                    "cannot signal the recorder of %s (pid %d); run this as its user, with sudo "
                    "if it was, and in the same container",
                    path, pid);
    kill(pid, SIGCONT);
    for (int64_t deadline = clock_now() + PATIENCE; schema_is_recording(fd);) {
        if (clock_now() > deadline)
            return FAIL(error,
                        "the recorder of %s (pid %d) was told to stop, but has not in a minute",
                        path, pid);
        clock_sleep(5 * MILLISECOND);
    }
    return true;
}

static int run(int argc, char **argv)
{
    int first = command_parse(&stop_command, (struct option_group[]){{0}}, 1, argc, argv);
    if (first == argc)
        command_misused(&stop_command, "name the file that is being recorded");
    struct error error;
    return stop(argv[first], &error) ? EXIT_OK : command_fail(&error);
}

const struct command stop_command = {"stop", "FILE", "end a recording, and wait for its detach",
                                     run};
