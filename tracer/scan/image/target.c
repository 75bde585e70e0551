#include "tracer/scan/image/target.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/containers.h"
#include "tracer/protocol/control.h"
#include "tracer/scan/image/draft.h"

#define STOP_PATIENCE (10 * SECOND)

static bool explain_silence(const struct pause *pause, struct error *error)
{
    if (clock_now() < pause->deadline - STOP_PATIENCE)
        return FAIL(error, DRAFT_TARGET_GONE ", or was let go");
    return FAIL(error,
                "the pause took far longer than predicted, and was cut short; try again when "
                "the machine is less busy, or with a longer --max-pause");
}

pid_t target_live_thread(const struct scan_target *target)
{
    struct pause_message begun;
    if (target->exit_socket < 0)
        return proc_live_thread(target->pid);
    return pause_peek(target->exit_socket, &begun, clock_now() + STOP_PATIENCE) ? begun.tid : 0;
}

bool target_pause(struct scan_target *target, int64_t patience, struct pause *pause,
                  struct error *error)
{
    int ends[2] = {target->exit_socket, -1};
    target->exit_socket = -1;
    if (ends[0] < 0) {
        if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
            return FAIL(error, "alloctrace cannot open a socket: %s", strerror(errno));
        struct message order = {
            .type = MESSAGE_PAUSE, .process = target->process, .patience_ns = patience};
        control_send(target->control, &order, (int[]){ends[1], ends[1]});
        close(ends[1]);
    }
    struct pause_message begun;
    int64_t deadline = clock_now() + STOP_PATIENCE;
    if (pause_receive(ends[0], &begun, NULL, deadline)) {
        /* The holder's patience runs out first, so that it is the one to decide. */
        *pause = (struct pause){target, ends[0], begun.tid, clock_now() + patience + STOP_PATIENCE};
        return true;
    }
    close(ends[0]);
    target->is_unfit = true;
    if (clock_now() < deadline)
        return FAIL(error, DRAFT_TARGET_GONE ", or was let go");
    return FAIL(error,
                "one of its threads does not stop, as in an uninterruptible sleep or a frozen "
                "cgroup; try again later");
}

static bool give_order(const struct pause *pause, const struct pause_message *order,
                       struct error *error)
{
    return pause_send(pause->socket, order, -1, pause->deadline) || explain_silence(pause, error);
}

static bool take_answer(const struct pause *pause, struct pause_message *answer, int *fd,
                        struct error *error)
{
    if (!pause_receive(pause->socket, answer, fd, pause->deadline))
        return explain_silence(pause, error);
    if (answer->type == PAUSE_FAILED)
        *error = answer->error;
    return answer->type != PAUSE_FAILED;
}

bool target_describe(const struct pause *pause, struct image_draft *draft, struct error *error)
{
    struct pause_message message = {.type = PAUSE_DESCRIBE};
    arrfree(draft->threads);
    arrfree(draft->own_regions);
    bool ok = give_order(pause, &message, error);
    while (ok && (ok = take_answer(pause, &message, NULL, error)) && message.type != PAUSE_DONE) {
        if (message.type == PAUSE_OWN_REGION)
            arrput(draft->own_regions, message.region);
        else if (registers_are_64_bit(&message.thread.registers))
            arrput(draft->threads, message.thread);
        else
            pause->target->is_unfit = true;
    }
    return ok && (!pause->target->is_unfit ||
                  FAIL(error, "it is a 32-bit process, and only 64-bit ones can be scanned"));
}

int target_open_userfaultfd(const struct pause *pause, struct error *error)
{
    struct pause_message message = {.type = PAUSE_USERFAULTFD};
    int fd = -1;
    if (give_order(pause, &message, error) && take_answer(pause, &message, &fd, error) && fd < 0)
        error_set(error, "alloctrace is out of descriptors");
    return fd;
}

pid_t target_fork(const struct pause *pause, struct error *error)
{
    struct pause_message message = {.type = PAUSE_FORK};
    bool ok = give_order(pause, &message, error) && take_answer(pause, &message, NULL, error);
    return ok ? message.child : 0;
}

void target_end_child(const struct scan_target *target)
{
    control_send(target->control,
                 &(struct message){.type = MESSAGE_END_CHILD, .process = target->process}, NULL);
}

bool target_resume(struct pause *pause, bool then_detach, int64_t *held_ns, struct error *error)
{
    struct pause_message message = {.type = PAUSE_END, .then_detach = then_detach};
    bool ok = give_order(pause, &message, error) && take_answer(pause, &message, NULL, error);
    *held_ns = ok ? message.held_ns : 0;
    close(pause->socket);
    pause->socket = -1;
    return ok;
}
