#include <stddef.h>

#include "cli/command.h"

static int run(int argc, char **argv)
{
    command_parse(&record_command, (struct option_group[]){{0}}, 0, argc, argv);
    command_misused(&record_command, "recording is not built yet");
}

const struct command record_command = {NULL, "[OPTION...] -p PID", "Record.", run};
const struct command stop_command = {"stop", "FILE", "end a running recording", run};
