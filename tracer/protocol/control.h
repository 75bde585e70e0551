/* The socket between the holder and the recorder, for all that is not an event. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"
#include "tracer/arch/code.h"
#include "tracer/protocol/hook.h"

enum message_type {
    /* From the holder. A plan answers each of the first two: changes, then PLAN_END or REFUSAL. */
    MESSAGE_PROCESS,     /* pid, parent, address = program break, status = 1 if it has just called
                            exec; carries its memory and its channel */
    MESSAGE_SCAN,        /* status = 1 if the loader has been at work */
    MESSAGE_ATTACHED,    /* every hook is in place; size = how long threads were held */
    MESSAGE_PROCESS_END, /* status, or -1 if it did not exit */
    MESSAGE_NOTE,        /* text */
    MESSAGE_WARNING,     /* text, for the user alone */
    MESSAGE_FAILURE,     /* text; status, for a command that could not be run */
    MESSAGE_DETACHED,    /* nothing is traced now; text = why, if the holder decided; size = held */
    MESSAGE_STOPPED_TIME, /* size = how long the holder has been busy with stopped threads */
    MESSAGE_COMMAND_END,  /* status */

    /* From the recorder. */
    MESSAGE_BEGIN,    /* first, and again in answer to a launch's ATTACHED */
    MESSAGE_HOOK,     /* address, hook, text = its name */
    MESSAGE_LANDING,  /* landing */
    MESSAGE_UNLOADED, /* address, size */
    MESSAGE_PLAN_END, /* status = 1 if the allocators are in it, and not only the loader */
    MESSAGE_REFUSAL,  /* text: leave this process */
    MESSAGE_RESCAN,   /* a probe waits for the hooks of a new library */
    MESSAGE_DETACH,
};

/* The status of a process that is let go while it runs. */
enum { PROCESS_GOES_ON = -2 };

struct message {
    enum message_type type;
    uint32_t process, parent; /* ids in the trace */
    int pid, status;
    int segment; /* as in a channel_memory */
    uint64_t address, size;
    struct hook hook;
    struct landing landing;
    struct error text;
};

enum { LINK_FDS = 2 };

/* `fds` is NULL, or LINK_FDS descriptors. Fails if the other side is gone, or takes nothing. */
bool link_send(int socket, const struct message *message, const int *fds);

/* For a message that may be dropped. It leaves room in the socket for those that may not. */
void link_offer(int socket, const struct message *message);

enum link_result { LINK_MESSAGE, LINK_NOTHING, LINK_CLOSED };

/* Waits up to `timeout_ms`. `fds`, unless NULL, receives LINK_FDS descriptors or -1s. */
enum link_result link_receive(int socket, int timeout_ms, struct message *message, int *fds);
