#include "tracer/holder/pause.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/containers.h"
#include "tracer/holder/messages.h"
#include "tracer/holder/remote.h"
#include "tracer/holder/snapshot_child.h"
#include "tracer/holder/space.h"
#include "tracer/linux/proc.h"
#include "tracer/protocol/pause.h"

/* A process that is exiting has no work to get back to. */
#define PATIENCE_AT_EXIT (300 * SECOND)

/* UFFD_USER_MODE_ONLY, from Linux 5.11. With it, a userfaultfd takes no privilege. */
enum { FOR_USER_MODE_ONLY = 1 };

struct conversation {
    struct space *space;
    int socket;
    int64_t began, deadline;
    bool exiting; /* its threads are in `space->pause.exited`, and can make no calls */
};

void pause_await_orders(struct holder *holder)
{
    holder->spaces[0]->wants = 0;
    holder->spaces[0]->initial = false;
    holder->attached = true;
    messages_send(holder, &(struct message){.type = MESSAGE_ATTACHED}, NULL);
}

static bool answer(const struct conversation *talk, const struct pause_message *message)
{
    return pause_send(talk->socket, message, -1, talk->deadline);
}

static bool read_thread(pid_t tid, struct pause_thread *thread)
{
    thread->tid = tid;
    thread->vector_size = (uint32_t)registers_get_vectors(tid, thread->vectors);
    return registers_get(tid, &thread->registers);
}

static bool describe(const struct conversation *talk, struct error *error)
{
    const struct space *space = talk->space;
    struct pause_message message = {.type = PAUSE_THREAD};
    bool ok = true;
    if (talk->exiting) {
        FOR_EACH (thread, space->pause.exited) {
            message.thread = *thread;
            ok = ok && answer(talk, &message);
        }
    }
    FOR_EACH (task, space->tasks)
        if (ok && !talk->exiting && (*task)->state == TASK_HELD)
            ok = read_thread((*task)->tid, &message.thread) && answer(talk, &message);
    message.type = PAUSE_OWN_REGION;
    FOR_EACH (change, space->journal.changes) {
        message.region = (struct pause_region){change->address, change->address + change->size};
        if (change->type >= CHANGE_REGION)
            ok = ok && answer(talk, &message);
    }
    return ok || FAIL(error, "it ended meanwhile");
}

/* The descriptor is the target's for a moment only, so that its end can depend on the scanner's. */
static int open_userfaultfd(struct space *space, struct error *error)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, space->pid, 0);
    if (process < 0) {
        error_set(error, "its descriptors cannot be reached: %s", strerror(errno));
        return -1;
    }
    struct remote remote = {.task = space_held_task(space)};
    remote_undo_next(&remote, SYS_close);
    long theirs = REMOTE_CALL(&remote, SYS_userfaultfd, O_CLOEXEC | FOR_USER_MODE_ONLY);
    int ours = -1;
    if (remote_failed(theirs)) {
        remote_explain(&remote, "open a userfaultfd", theirs, error);
    } else {
        ours = (int)syscall(SYS_pidfd_getfd, process, theirs, 0);
        if (ours < 0)
            error_set(error, "its userfaultfd cannot be taken over: %s", strerror(errno));
        remote_keep(&remote);
        REMOTE_CALL(&remote, SYS_close, (uint64_t)theirs);
    }
    remote_end(&remote);
    return ours;
}

static bool has_shadow_stack(const struct space *space)
{
    struct proc_status status;
    return proc_status(space_held_task(space)->tid, &status) && status.shadow_stack;
}

/* Returns whether the pause goes on. */
static bool follow_order(const struct conversation *talk, const struct pause_message *order)
{
    struct space *space = talk->space;
    struct pause_message reply = {.type = PAUSE_DONE};
    AUTO_CLOSE int fd = -1;
    bool ok = true;
    if (order->type == PAUSE_END) {
        reply.held_ns = clock_now() - talk->began;
        if (order->then_detach)
            messages_give_up(space->holder, NULL);
    } else if (order->type == PAUSE_DESCRIBE) {
        ok = describe(talk, &reply.error);
    } else if (talk->exiting) {
        ok = FAIL(&reply.error, "it is exiting");
    } else if (has_shadow_stack(space)) {
        ok = FAIL(&reply.error, "it runs with a shadow stack, which our code would violate");
    } else if (order->type == PAUSE_USERFAULTFD) {
        ok = (fd = open_userfaultfd(space, &reply.error)) >= 0;
    } else if ((ok = snapshot_child_make(space, &reply.error))) {
        reply.child = space->pause.child.pid;
    }
    if (!ok)
        reply.type = PAUSE_FAILED;
    return pause_send(talk->socket, &reply, fd, talk->deadline) && order->type != PAUSE_END;
}

static void converse(const struct conversation *talk, pid_t tid)
{
    struct pause_message order;
    bool goes_on = answer(talk, &(struct pause_message){.type = PAUSE_BEGUN, .tid = tid});
    while (goes_on && pause_receive(talk->socket, &order, NULL, talk->deadline))
        goes_on = follow_order(talk, &order);
}

void pause_serve(struct space *space)
{
    if (!space->pause.wanted)
        return;
    struct conversation talk = {.space = space,
                                .socket = space->pause.socket,
                                .began = space->held_since,
                                .deadline = clock_now() + space->pause.patience};
    converse(&talk, space_held_task(space)->tid);
    close(space->pause.socket);
    space->pause.wanted = false;
}

static bool is_last_thread(const struct task *task)
{
    FOR_EACH (other, task->space->tasks)
        if (*other != task && (*other)->tgid == task->tgid)
            return false;
    return true;
}

void pause_at_exit(struct task *task, int wait_status)
{
    struct space *space = task->space;
    /* After SIGKILL, the kernel may be taking the memory away already. */
    bool killed = WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGKILL;
    struct pause_thread thread = {0};
    if (!space || !space->id || !space->holder->options->scan.at_ends || space->holder->detaching ||
        task->tgid != space->pid || killed || !read_thread(task->tid, &thread))
        return;
    long call = REGISTERS_SYSCALL(&thread.registers);
    if (call == SYS_exit && !is_last_thread(task))
        return;
    /* A thread that asked to exit needs no register again, and what is in them would hide leaks. */
    if (call == SYS_exit || call == SYS_exit_group)
        thread.vector_size = 0;
    proc_thread_name(space->pid, task->tid, thread.name);
    arrput(space->pause.exited, thread);

    int ends[2];
    if (!is_last_thread(task) || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    struct message offer = {.type = MESSAGE_EXITING, .process = space->id};
    bool offered = messages_send(space->holder, &offer, (int[]){ends[1], ends[1]});
    close(ends[1]);
    struct conversation talk = {.space = space,
                                .socket = ends[0],
                                .began = clock_now(),
                                .deadline = clock_now() + PATIENCE_AT_EXIT,
                                .exiting = true};
    if (offered)
        converse(&talk, task->tid);
    close(ends[0]);
}

void pause_close(struct space *space)
{
    if (space->pause.wanted)
        close(space->pause.socket);
    space->pause.wanted = false;
    arrfree(space->pause.exited);
    snapshot_child_end(space);
}
