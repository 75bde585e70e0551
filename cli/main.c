#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/command.h"

int main(int argc, char **argv)
{
    const struct command *command = argc > 1 ? command_find(argv[1]) : NULL;
    if (!command)
        return record_command.run(argc, argv);

    int status = command->run(argc - 1, argv + 1);
    /* A reader that has seen enough, such as head, is no failure even if SIGPIPE is ignored. */
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE) {
        command_say("cannot write the output: %s", strerror(errno));
        return EXIT_FAILED;
    }
    return status;
}
