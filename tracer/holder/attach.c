#include "tracer/holder/attach.h"

#include <errno.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/containers.h"
#include "tracer/holder/messages.h"
#include "tracer/holder/refusal.h"
#include "tracer/holder/seccomp.h"
#include "tracer/holder/seize.h"
#include "tracer/holder/space.h"
#include "tracer/holder/task.h"
#include "tracer/linux/freezer.h"

enum { SEIZE_TRIES = 10 };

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
        /* Its parent is held while we wait. */
        if (cause == EBUSY && parent)
            break;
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

/* The seizing may wait for an exec, of which no report then comes. So it has to ask again. */
static void seize_sharer(struct space *space, pid_t child)
{
    struct space *own = space_new(space->holder, child, SPACE_ATTACHED);
    own->filtered = space->filtered;
    own->wants = WANT_DETACH;
    seize_threads(own, child);
    if (!proc_share_memory(space->tasks[0]->tid, child)) {
        if (own->tasks && space->holder->options->follow)
            messages_note(space->holder, 0, "process %d is not recorded: its exec met the attach",
                          child);
        return;
    }
    FOR_EACH (task, own->tasks)
        task_join(*task, space, child);
    arrfree(own->tasks);
}

bool attach_sharers(struct space *space)
{
    size_t before = arrlenu(space->tasks);
    pid_t *children = proc_children(space->pid);
    FOR_EACH (child, children)
        if (proc_share_memory(space->tasks[0]->tid, *child))
            seize_sharer(space, *child);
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
        if (live && !seize_is_needless(live) && *child != getppid() &&
            !attach_process(holder, *child, space->id, &note.text))
            messages_send(holder, &note, NULL);
    }
    arrfree(children);
}
