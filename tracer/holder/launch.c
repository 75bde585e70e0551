#include "tracer/holder/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/containers.h"
#include "common/memory.h"
#include "tracer/holder/messages.h"
#include "tracer/holder/refusal.h"
#include "tracer/holder/space.h"
#include "tracer/holder/task.h"

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

static void leave_terminal(void)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (isatty(fd))
            dup2(null, fd);
}

static __attribute__((noreturn)) void run_command(const struct trace_options *options, int gate)
{
    char go;
    if (read(gate, &go, 1) == 1) {
        if (options->without_terminal)
            leave_terminal();
        execvp(options->command[0], options->command);
        send(gate, &errno, sizeof errno, MSG_NOSIGNAL);
    }
    _exit(STATUS_CANNOT_RUN);
}

bool launch_fork(struct holder *holder, int *gate, struct error *error)
{
    int ends[2];
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (pid < 0)
        return FAIL(error, "cannot start a process: %s", strerror(errno));
    close(ends[pid != 0]);
    if (pid == 0)
        run_command(holder->options, ends[1]);
    holder->command = pid;
    *gate = ends[0];
    return true;
}

bool launch_begin(struct holder *holder, int gate, struct error *error)
{
    pid_t pid = holder->command;
    if (ptrace(PTRACE_SEIZE, pid, NULL, TASK_OPTIONS) != 0) {
        refusal_explain(pid, errno, error);
        return FAIL(error, "cannot trace %s: %s", holder->options->command[0], error->message);
    }
    struct space *space = space_new(holder, pid, SPACE_FORKED);
    space->initial = true;
    task_join(task_new(holder, pid), space, pid);
    holder->exec_errors = gate;
    send(gate, "", 1, MSG_NOSIGNAL);
    return true;
}

bool launch_is_wrapper(pid_t pid)
{
    static const char *const wrappers[] = {"sh",   "dash", "bash", "zsh",     "ksh",
                                           "make", "sudo", "time", "timeout", "xargs"};
    AUTO_FREE char *link = xformat("/proc/%d/exe", pid);
    AUTO_FREE char *program = realpath(link, NULL);
    for (size_t i = 0; program && i < COUNT_OF(wrappers); i++)
        if (strcmp(strrchr(program, '/') + 1, wrappers[i]) == 0)
            return true;
    return false;
}

void launch_end(struct holder *holder, int status)
{
    int cause;
    holder->command = 0;
    if (recv(holder->exec_errors, &cause, sizeof cause, MSG_DONTWAIT) == sizeof cause) {
        struct error error;
        error_set(&error, "cannot run %s: %s", holder->options->command[0], strerror(cause));
        messages_fail(holder, &error, cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
    } else if (!holder->failed) {
        messages_send(holder, &(struct message){.type = MESSAGE_COMMAND_END, .exit_status = status},
                      NULL);
    }
}
