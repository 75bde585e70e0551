#include "tracer/holder/snapshot_child.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/containers.h"
#include "tracer/holder/remote.h"
#include "tracer/holder/space.h"
#include "tracer/holder/task.h"
#include "tracer/linux/proc.h"

enum { CLOSE_IN_OWN_TABLE = 2 };      /* CLOSE_RANGE_UNSHARE, from Linux 5.9 */
enum { MOST_DROPPED_MAPPINGS = 100 }; /* since each adds two stops to the pause */

/* Returns false if the child has ended. It leaves that report for the main loop. */
static bool await_stop(pid_t child)
{
    siginfo_t info = {0};
    while (waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT | __WALL) != 0)
        if (errno != EINTR)
            return false;
    return info.si_code == CLD_TRAPPED &&
           waitid(P_PID, (id_t)child, &info, WSTOPPED | WNOHANG | __WALL) == 0;
}

static bool call_in_child(const struct remote *remote, long number,
                          const uint64_t arguments[CPU_ARGUMENTS])
{
    pid_t child = remote->child;
    struct registers registers = remote->saved;
    remote_code_prepare_call(&registers, remote->code, number, arguments,
                             (struct remote_undo){.number = SYS_exit});
    bool ok = registers_set(child, &registers);
    for (int stops = 0; ok && stops < 2; stops++) /* at the call's entry, and at its exit */
        ok = ptrace(PTRACE_SYSCALL, child, NULL, NULL) == 0 && await_stop(child);
    return ok;
}

/*
 * The child began with the target's own table of descriptors, since a copy would keep pipes and
 * sockets open. It must not keep that table either, or a target that calls exec or exits meanwhile
 * would leave its files and locks with the child.
 */
static bool drop_descriptors(const struct remote *remote)
{
    return call_in_child(remote, SYS_close_range,
                         (uint64_t[CPU_ARGUMENTS]){0, UINT32_MAX, CLOSE_IN_OWN_TABLE});
}

/* A mapping keeps its file open too, with its flock. Shared memory is never read from the child. */
static void drop_shared_mappings(const struct remote *remote)
{
    struct mapping *maps = proc_maps(remote->child);
    bool ok = true;
    int dropped = 0;
    FOR_EACH (mapping, maps)
        if (ok && mapping->shared && dropped++ < MOST_DROPPED_MAPPINGS)
            ok = call_in_child(
                remote, SYS_munmap,
                (uint64_t[CPU_ARGUMENTS]){mapping->start, mapping->end - mapping->start});
    proc_maps_free(maps);
}

static void prepare_child(const struct remote *remote)
{
    pid_t child = remote->child;
    struct proc_status status;
    if (!await_stop(child) || !proc_status(child, &status))
        return;
    ptrace(PTRACE_SETOPTIONS, child, NULL,
           PTRACE_O_EXITKILL | (remote->suspends_seccomp ? PTRACE_O_SUSPEND_SECCOMP : 0));
    AUTO_CLOSE int score = proc_open(child, "oom_score_adj", O_WRONLY);
    dprintf(score, "1000");
    if ((remote->suspends_seccomp || !status.seccomp_mode) && drop_descriptors(remote))
        drop_shared_mappings(remote);
}

bool snapshot_child_make(struct space *space, struct error *error)
{
    snapshot_child_reap(space);
    if (space->pause.child.state != CHILD_NONE)
        return FAIL(error, "the child of its last scan has not ended yet");
    struct remote remote = {.task = space_held_task(space)};
    long inner_pid = REMOTE_CALL(&remote, SYS_clone, CLONE_FILES);
    pid_t child = remote.child;
    if (remote_failed(inner_pid))
        remote_explain(&remote, "fork", inner_pid, error);
    if (inner_pid == -EAGAIN || inner_pid == -ENOMEM)
        error_set(error, "it could not fork for us: %s",
                  inner_pid == -EAGAIN ? "it may start no more processes"
                                       : "the kernel will not commit its memory twice");
    if (child)
        prepare_child(&remote);
    remote_end(&remote);
    if (child)
        space->pause.child = (struct snapshot_child){CHILD_STOPPED, child, (pid_t)inner_pid};
    return !remote_failed(inner_pid);
}

void snapshot_child_end(struct space *space)
{
    struct snapshot_child *child = &space->pause.child;
    if (child->state != CHILD_STOPPED)
        return;
    /* Unlike kill, this needs no permission but that to trace. */
    ptrace(PTRACE_KILL, child->pid, NULL, NULL);
    child->state = CHILD_DYING;
}

void snapshot_child_note_end(struct holder *holder, pid_t pid)
{
    FOR_EACH (space, holder->spaces) {
        struct snapshot_child *child = &(*space)->pause.child;
        if (child->state != CHILD_NONE && child->pid == pid) {
            child->state = CHILD_ZOMBIE;
            (*space)->wants |= WANT_PAUSE;
        }
    }
}

/* The wait is short, since it frees the memory that the exec would otherwise have freed. */
void snapshot_child_hand_over(struct space *old, struct space *new)
{
    struct snapshot_child *child = &old->pause.child;
    if (child->state == CHILD_NONE)
        return;
    snapshot_child_end(old);
    while (child->state == CHILD_DYING && waitpid(child->pid, NULL, __WALL) < 0 && errno == EINTR) {
    }
    new->pause.child = (struct snapshot_child){CHILD_ZOMBIE, child->pid, child->inner_pid};
    child->state = CHILD_NONE;
}

void snapshot_child_reap(struct space *space)
{
    struct snapshot_child *child = &space->pause.child;
    if (child->state != CHILD_ZOMBIE)
        return;
    struct remote remote = {.task = space_held_task(space)};
    struct registers registers;
    /* An exec may have made it a 32-bit process, in which our code cannot run. */
    if (registers_get(remote.task->tid, &registers) && registers_are_64_bit(&registers))
        REMOTE_CALL(&remote, SYS_wait4, (uint64_t)child->inner_pid, 0, WNOHANG | __WCLONE, 0);
    remote_end(&remote);
    child->state = CHILD_NONE;
}

bool snapshot_child_delays_detach(struct space *space)
{
    snapshot_child_end(space);
    return space->pause.child.state == CHILD_DYING;
}
