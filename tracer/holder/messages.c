#include "tracer/holder/messages.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/containers.h"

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

/* Returns false if the message is not an order. */
static bool obey(struct holder *holder, const struct message *message)
{
    if (message->type == MESSAGE_DETACH)
        messages_give_up(holder, NULL);
    FOR_EACH (space, holder->spaces)
        if (message->type == MESSAGE_RESCAN && (*space)->id == message->process)
            (*space)->wants |= WANT_RESCAN;
    return message->type == MESSAGE_DETACH || message->type == MESSAGE_RESCAN;
}

static bool receive_message(struct holder *holder, int timeout_ms, struct message *message)
{
    enum control_result result = holder->control < 0
                                     ? CONTROL_CLOSED
                                     : control_receive(holder->control, timeout_ms, message, NULL);
    if (result == CONTROL_CLOSED) {
        memory_close_at(&holder->control);
        holder->control = -1;
        messages_give_up(holder, NULL);
    }
    return result == CONTROL_MESSAGE;
}

bool messages_await(struct holder *holder, int patience_ms, struct message *message)
{
    while (!holder->detaching && receive_message(holder, patience_ms, message))
        if (!obey(holder, message))
            return true;
    messages_give_up(holder, messages_recorder_stuck);
    return false;
}

void messages_poll(struct holder *holder)
{
    for (struct message message; receive_message(holder, 0, &message);)
        obey(holder, &message);
}
