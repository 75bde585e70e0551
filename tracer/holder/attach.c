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
#include "tracer/holder/ticks.h"
#include "tracer/holder/wait.h"
#include "tracer/linux/freezer.h"

enum { SEIZE_TRIES = 10 };

/* A thread that refuses may be ending, or be ours already because a seized thread made it. */
static bool is_no_obstacle(pid_t tid)
{
    struct proc_status status;
    return !proc_status(tid, &status) || status.state == 'Z' || status.state == 'X' ||
           status.tracer == getpid();
}

struct seizure {
    pid_t tid;
    int cause; /* 0, or the error number */
};

static void try_to_seize(void *argument)
{
    struct seizure *seizure = argument;
    seizure->cause = ptrace(PTRACE_SEIZE, seizure->tid, NULL, TASK_OPTIONS) == 0 ? 0 : errno;
}

static void let_dying_threads_go(struct holder *holder, pid_t pid)
{
    pid_t *threads = proc_threads(pid);
    FOR_EACH (tid, threads) {
        if (!wait_take_end(*tid))
            continue;
        ptrace(PTRACE_DETACH, *tid, NULL, NULL);
        if (task_find(holder, *tid))
            task_free(holder, task_find(holder, *tid));
    }
    arrfree(threads);
}

/*
 * Returns 0, or the error number. PTRACE_SEIZE waits until an exec is over, while the exec waits
 * for the threads that it has killed, and those that we have seized wait for us. So every tick
 * breaks that circle.
 */
static int seize(struct holder *holder, pid_t pid, pid_t tid)
{
    struct seizure seizure = {.tid = tid};
    while (!ticks_call_until_tick(try_to_seize, &seizure)) {
        let_dying_threads_go(holder, pid);
        struct proc_status status;
        if (proc_status(tid, &status) && status.tracer == getpid())
            return 0;
    }
    return seizure.cause;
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
            cause = seize(space->holder, pid, *tid);
            if (!cause) {
                task_join(task_new(space->holder, *tid), space, pid);
                found = true;
            } else if (is_no_obstacle(*tid)) {
                cause = 0;
            }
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
