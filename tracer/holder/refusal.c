#include "tracer/holder/refusal.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/memory.h"

static int yama_scope(void)
{
    FILE *file = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    int scope = file ? fgetc(file) - '0' : 0;
    if (file)
        fclose(file);
    return scope;
}

static bool is_dumpable(pid_t pid, const struct proc_status *status)
{
    AUTO_FREE char *path = xformat("/proc/%d/mem", pid);
    struct stat file;
    return stat(path, &file) != 0 || file.st_uid == status->effective_uid;
}

static bool explain_permission(pid_t pid, const struct proc_status *target, struct error *error)
{
    struct proc_status own = {0};
    proc_status(getpid(), &own);
    bool capable = own.capabilities >> CAP_SYS_PTRACE & 1;
    int scope = yama_scope();
    if (scope >= 3)
        return FAIL(error, "Yama forbids all ptrace (kernel.yama.ptrace_scope is 3), and only a "
                           "reboot can change that");
    if (!capable && geteuid() == 0)
        return FAIL(error, "we lack CAP_SYS_PTRACE; in a container, add it with "
                           "--cap-add=SYS_PTRACE, or run alloctrace on the host");
    if (!capable && (target->uid != getuid() || target->effective_uid != getuid()))
        return FAIL(error, "it belongs to another user (uid %u); run alloctrace with sudo",
                    target->uid != getuid() ? target->uid : target->effective_uid);
    if (!capable && scope > 0)
        return FAIL(error,
                    "Yama restricts ptrace (kernel.yama.ptrace_scope is %d); run alloctrace with "
                    "sudo, %sor set that sysctl to 0",
                    scope, scope == 1 ? "launch the program under alloctrace, " : "");
    if (!capable && (!is_dumpable(pid, target) || target->capabilities & ~own.capabilities))
        return FAIL(error, "it has privileges, or has made itself undumpable, which takes "
                           "CAP_SYS_PTRACE; run alloctrace with sudo");
    if (own.seccomp_mode)
        return FAIL(error, "a seccomp filter on alloctrace seems to forbid ptrace; run it outside "
                           "the container or sandbox");
    return FAIL(error, "ptrace is not permitted, perhaps by AppArmor or SELinux; see their logs");
}

bool refusal_explain(pid_t pid, int cause, struct error *error)
{
    struct proc_status target, tracer = {.name = "another program"};
    pid_t live = proc_live_thread(pid);
    if (!proc_status(live ? live : pid, &target))
        return FAIL(error, "there is no such process; see 'ps -e' for the pid");
    if (!live)
        return FAIL(error, "it has ended, and is a zombie until its parent (pid %d) reaps it",
                    target.parent);
    if (target.kernel_thread)
        return FAIL(error, "it is a kernel thread, which has no heap");
    if (cause == EBUSY)
        return FAIL(error, "it is in the midst of an exec that does not end; try again later");
    if (target.tracer) {
        proc_status(target.tracer, &tracer);
        bool is_ours = strcmp(tracer.name, "alloctrace-hold") == 0;
        return FAIL(error, "%s (pid %d) is already tracing it; detach that first%s", tracer.name,
                    target.tracer,
                    is_ours ? ", or have its recording scan with 'alloctrace scan FILE'" : "");
    }
    if (cause == EPERM || cause == EACCES)
        return explain_permission(pid, &target, error);
    return FAIL(error, "ptrace failed: %s", strerror(cause));
}
