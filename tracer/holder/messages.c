#include "tracer/holder/messages.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/containers.h"
#include "tracer/holder/snapshot_child.h"

const char messages_recorder_stuck[] = "the recorder stopped responding, so the target was let go";

void messages_give_up(struct holder *holder, const char *why)
{
    if (!holder->detaching)
        holder->why = why;
    holder->detaching = true;
}

bool messages_send(struct holder *holder, const struct message *message, const int *fds)
{
    if (holder->control >= 0 && control_send(holder->control, message, fds))
        return true;
    messages_give_up(holder, messages_recorder_stuck);
    return false;
}

void messages_note(struct holder *holder, uint32_t process, const char *format, ...)
{
    struct message note = {.type = MESSAGE_NOTE, .process = process};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note.text.message, sizeof note.text.message, format, arguments);
    va_end(arguments);
    messages_send(holder, &note, NULL);
}

void messages_warn(struct holder *holder, const char *format, ...)
{
    struct message warning = {.type = MESSAGE_WARNING};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(warning.text.message, sizeof warning.text.message, format, arguments);
    va_end(arguments);
    messages_send(holder, &warning, NULL);
}

void messages_fail(struct holder *holder, const struct error *error, int status)
{
    messages_send(holder,
                  &(struct message){.type = MESSAGE_FAILURE, .exit_status = status, .text = *error},
                  NULL);
    holder->failed = true;
    messages_give_up(holder, NULL);
}

/* The space that an order is about, or NULL. A scan with no recording has just the one. */
static struct space *addressee(const struct holder *holder, const struct message *message)
{
    FOR_EACH (space, holder->spaces)
        if (holder->options->scan.only ? (*space)->origin == SPACE_ATTACHED
                                       : (*space)->id == message->process)
            return *space;
    return NULL;
}

/* A scanner takes the end of its socket for a refusal. */
static void want_pause(struct space *space, const struct message *message, int socket)
{
    if (!space || space->pause.wanted || space->holder->detaching || space->wants & WANT_DETACH) {
        memory_close_at(&socket);
        return;
    }
    space->pause.wanted = true;
    space->pause.socket = socket;
    space->pause.patience = message->patience_ns;
    space->wants |= WANT_PAUSE;
}

/* Returns false if the message is not an order. */
static bool obey(struct holder *holder, const struct message *message, const int *fds)
{
    struct space *space = addressee(holder, message);
    switch (message->type) {
    case MESSAGE_DETACH:
        messages_give_up(holder, NULL);
        return true;
    case MESSAGE_RESCAN:
        if (space)
            space->wants |= WANT_RESCAN;
        return true;
    case MESSAGE_PAUSE:
        want_pause(space, message, fds[0]);
        memory_close_at(&fds[1]);
        return true;
    case MESSAGE_END_CHILD:
        if (space)
            snapshot_child_end(space);
        return true;
    default:
        return false;
    }
}

static bool receive_message(struct holder *holder, int timeout_ms, struct message *message,
                            int *fds)
{
    enum control_result result = holder->control < 0
                                     ? CONTROL_CLOSED
                                     : control_receive(holder->control, timeout_ms, message, fds);
    if (result == CONTROL_CLOSED) {
        memory_close_at(&holder->control);
        holder->control = -1;
        messages_give_up(holder, NULL);
    }
    return result == CONTROL_MESSAGE;
}

bool messages_await(struct holder *holder, int patience_ms, struct message *message)
{
    int fds[CONTROL_FDS];
    while (!holder->detaching && receive_message(holder, patience_ms, message, fds))
        if (!obey(holder, message, fds))
            return true;
    messages_give_up(holder, messages_recorder_stuck);
    return false;
}

void messages_poll(struct holder *holder)
{
    int fds[CONTROL_FDS];
    for (struct message message; receive_message(holder, 0, &message, fds);)
        obey(holder, &message, fds);
}
