/* alloctrace stop FILE */
#include <signal.h>

#include "cli/command.h"
#include "cli/commands/running_recorder.h"
#include "common/clock.h"
#include "common/memory.h"
#include "db/schema.h"

#define PATIENCE (60 * SECOND)

static bool stop(const char *path, struct error *error)
{
    struct running_recorder recorder;
    bool found = running_recorder_find(path, &recorder, error);
    AUTO_CLOSE int fd = recorder.fd;
    if (!found || !running_recorder_signal(&recorder, path, SIGUSR1, 0, error))
        return false;
    for (int64_t deadline = clock_now() + PATIENCE; schema_is_recording(fd);) {
        if (clock_now() > deadline)
            return FAIL(error,
                        "the recorder of %s (pid %d) was told to stop, but has not in a minute",
                        path, recorder.pid);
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
