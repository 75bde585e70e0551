#include "tracer/holder/seize.h"

#include <errno.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/containers.h"
#include "tracer/holder/task.h"
#include "tracer/holder/ticks.h"
#include "tracer/holder/wait.h"
#include "tracer/linux/proc.h"

#define EXEC_PATIENCE (500 * MILLISECOND)

struct seizure {
    pid_t tid;
    int cause; /* 0, or the error number */
};

bool seize_is_needless(pid_t tid)
{
    struct proc_status status;
    return !proc_status(tid, &status) || status.state == 'Z' || status.state == 'X' ||
           status.tracer == getpid();
}

static void try_to_seize(void *argument)
{
    struct seizure *seizure = argument;
    seizure->cause = ptrace(PTRACE_SEIZE, seizure->tid, NULL, TASK_OPTIONS) == 0 ? 0 : errno;
}

/* Returns whether there were any. */
static bool let_dying_threads_go(struct holder *holder, pid_t pid)
{
    bool any = false;
    pid_t *threads = proc_threads(pid);
    FOR_EACH (tid, threads) {
        if (!wait_take_end(*tid))
            continue;
        any = true;
        ptrace(PTRACE_DETACH, *tid, NULL, NULL);
        if (task_find(holder, *tid))
            task_free(holder, task_find(holder, *tid));
    }
    arrfree(threads);
    return any;
}

/*
 * Returns 0, or the error number. Neither tells whether `tid` is now ours: a call that was broken
 * off may have succeeded, and a thread whose exec we have waited for has the leader's id.
 */
static int seize(struct holder *holder, pid_t pid, pid_t tid)
{
    struct seizure seizure = {.tid = tid};
    int64_t waiting_since = clock_now();
    while (!ticks_call_until_tick(try_to_seize, &seizure)) {
        if (wait_is_tracee(tid))
            return 0;
        if (let_dying_threads_go(holder, pid))
            waiting_since = clock_now();
        else if (clock_now() - waiting_since > EXEC_PATIENCE)
            return EBUSY;
    }
    return seizure.cause;
}

int seize_threads(struct space *space, pid_t pid)
{
    struct holder *holder = space->holder;
    /* Any thread that is not seized yet can start another, so repeat until none is new. */
    for (bool changed = true; changed;) {
        changed = false;
        int cause = 0;
        pid_t *threads = proc_threads(pid);
        FOR_EACH (tid, threads) {
            if (cause || task_find(holder, *tid))
                continue;
            cause = seize(holder, pid, *tid);
            bool is_ours = wait_is_tracee(*tid);
            if (is_ours)
                task_join(task_new(holder, *tid), space, pid);
            changed |= is_ours || !cause;
            if (is_ours || (cause && cause != EBUSY && seize_is_needless(*tid)))
                cause = 0;
        }
        arrfree(threads);
        if (cause)
            return cause;
    }
    return 0;
}
