#include "tracer/holder/attach.h"

#include <errno.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/containers.h"
#include "tracer/holder/messages.h"
#include "tracer/holder/refusal.h"
#include "tracer/holder/seccomp.h"
#include "tracer/holder/space.h"
#include "tracer/holder/task.h"
#include "tracer/linux/freezer.h"

enum { SEIZE_TRIES = 10 };

/* A thread that refuses may be ending, or be ours already because a seized thread made it. */
static bool is_no_obstacle(pid_t tid)
{
    struct proc_status status;
    return !proc_status(tid, &status) || status.state == 'Z' || status.state == 'X' ||
           status.tracer == getpid();
}

/* Returns 0, or the error number for a thread that refused. */
static int seize_threads(struct space *space, pid_t pid)
{
    /* Any thread that is not seized yet can start another, so repeat until none is new. */
    for (bool found = true; found;) {
        found = false;
        int cause = 0;
        pid_t *threads = proc_threads(pid);
        FOR_EACH (tid, threads) {
            if (cause || task_find(space->holder, *tid))
                continue;
            if (ptrace(PTRACE_SEIZE, *tid, NULL, TASK_OPTIONS) == 0) {
                task_join(task_new(space->holder, *tid), space, pid);
                found = true;
                continue;
            }
            cause = errno;
            if (is_no_obstacle(*tid))
                cause = 0;
        }
        arrfree(threads);
        if (cause)
            return cause;
    }
    return 0;
}

bool attach_process(struct holder *holder, pid_t pid, uint32_t parent, struct error *error)
{
    struct proc_status status = {.tgid = pid};
    proc_status(pid, &status);
    if (status.tgid == getppid())
        return FAIL(error, "cannot attach to %d: that is alloctrace itself", pid);
    if (freezer_holds(pid))
        return FAIL(error,
                    "cannot attach to %d: its cgroup is frozen; thaw it first, as with 'docker "
                    "unpause' or 'systemctl thaw'",
                    pid);
    struct space *space = space_new(holder, status.tgid, SPACE_ATTACHED);
    space->parent = parent;
    space->filtered = seccomp_is_foreign(&status);
    /* In the midst of an exec, a process can refuse for a moment, or show no live thread. */
    int cause = seize_threads(space, space->pid);
    for (int tries = 0; (cause || !space->tasks) && tries < SEIZE_TRIES; tries++) {
        clock_sleep(MILLISECOND);
        cause = seize_threads(space, space->pid);
    }
    if (!cause && space->tasks) {
        space->initial = true;
        space->wants = WANT_INSTALL;
        return true;
    }
    space->wants = WANT_DETACH;
    refusal_explain(space->pid, cause ? cause : ESRCH, error);
    return FAIL(error, "cannot attach to %d: %s", pid, error->message);
}

bool attach_sharers(struct space *space)
{
    size_t before = arrlenu(space->tasks);
    pid_t *children = proc_children(space->pid);
    FOR_EACH (child, children)
        if (proc_share_memory(space->tasks[0]->tid, *child))
            seize_threads(space, *child);
    arrfree(children);
    return arrlenu(space->tasks) > before;
}

void attach_children(struct space *space)
{
    struct holder *holder = space->holder;
    pid_t *children = proc_children(space->pid);
    FOR_EACH (child, children) {
        struct message note = {.type = MESSAGE_NOTE, .process = space->id};
        pid_t live = proc_live_thread(*child);
        /* We ourselves are among the children of the shell that started us. */
        if (live && !is_no_obstacle(live) && *child != getppid() &&
            !attach_process(holder, *child, space->id, &note.text))
            messages_send(holder, &note, NULL);
    }
    arrfree(children);
}
