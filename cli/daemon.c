#include "cli/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "common/memory.h"

int daemon_begin(int failure, struct error *error)
{
    int ends[2];
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid < 0) {
        error_set(error, "cannot start a process: %s", strerror(errno));
        return -1;
    }
    close(ends[pid != 0]);
    if (pid == 0) {
        setsid();
        return ends[1];
    }
    unsigned char status;
    _exit(read(ends[0], &status, 1) == 1 ? status : failure);
}

bool daemon_release(int *parent, int status)
{
    if (*parent < 0)
        return true;
    AUTO_CLOSE int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(null, STDERR_FILENO);
    command_say_to_syslog();
    bool was_heard = write(*parent, &(unsigned char){(unsigned char)status}, 1) == 1;
    close(*parent);
    *parent = -1;
    return was_heard;
}
