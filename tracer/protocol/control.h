/* The control socket between the holder and the recorder, for all that is not an event. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"
#include "tracer/arch/code.h"
#include "tracer/linux/proc.h"
#include "tracer/protocol/hook.h"
#include "tracer/protocol/map.h"

/*
 * Each comment names the members of `struct message` that the type uses.
 *
 * The recorder answers MESSAGE_PROCESS and MESSAGE_SCAN with a plan: any number of MESSAGE_HOOK,
 * MESSAGE_LANDING, MESSAGE_UNLOADED and MESSAGE_REDIRECTION, and then MESSAGE_PLAN_END,
 * MESSAGE_REFUSAL or MESSAGE_UNPACK.
 */
enum message_type {
    /* From the holder. */
    MESSAGE_PROCESS,      /* process, start; carries descriptors for its memory and its channel */
    MESSAGE_SCAN,         /* process, by_loader: its libraries may have changed */
    MESSAGE_ATTACHED,     /* held_ns: every hook is in place */
    MESSAGE_MEMORY_USE,   /* process, memory_use: its last thread is about to exit */
    MESSAGE_PROCESS_END,  /* process, exit_status */
    MESSAGE_NOTE,         /* process, text: for the trace and the user */
    MESSAGE_WARNING,      /* text: for the user alone */
    MESSAGE_FAILURE,      /* text; exit_status for a command that could not be run, or else 0 */
    MESSAGE_DETACHED,     /* held_ns; text says why, if the holder decided: nothing is traced now */
    MESSAGE_STOPPED_TIME, /* stopped_ns */
    MESSAGE_COMMAND_END,  /* exit_status */
    MESSAGE_EXITING,      /* process; carries the socket of its last pause: see pause.h */

    /* From the recorder. */
    MESSAGE_BEGIN,       /* sent first, and again in answer to a launch's MESSAGE_ATTACHED */
    MESSAGE_HOOK,        /* function; text is its name */
    MESSAGE_LANDING,     /* landing */
    MESSAGE_UNLOADED,    /* unloaded */
    MESSAGE_REDIRECTION, /* redirection */
    MESSAGE_PLAN_END,    /* has_allocators */
    MESSAGE_REFUSAL,     /* text: leave this process, for this reason */
    MESSAGE_UNPACK,      /* text: likewise, unless the command turns out to be packed */
    MESSAGE_RESCAN,      /* process: a probe waits for the hooks of a new library */
    MESSAGE_PAUSE,       /* process, patience_ns; carries the socket of a pause: see pause.h */
    MESSAGE_END_CHILD,   /* process: the child of its PAUSE_FORK has been copied */
    MESSAGE_DETACH,
};

/* In place of the exit status of a process that did not exit. */
enum {
    PROCESS_STATUS_UNKNOWN = -1, /* it called exec, or its end was not seen */
    PROCESS_GOES_ON = -2,        /* it is let go while it runs */
};

/* Added to an exit status of 128 + N if signal N ended the process, which did not just exit so. */
enum { PROCESS_BY_SIGNAL = 0x100 };

/* Takes that off again. */
static inline int control_plain_status(int status)
{
    return status < 0 ? status : status & ~PROCESS_BY_SIGNAL;
}

struct process_start {
    int pid;
    uint32_t parent;               /* an id in the trace, or 0 */
    struct channel_memory channel; /* but its descriptor comes with the message */
    bool after_exec;               /* so that its loader has yet to run */
    uint64_t program_break;
};

struct hooked_function {
    uint64_t address;
    struct hook hook;
};

/*
 * A pointer to `function`, in the target's data, is to point to `alias` instead, which does the
 * same. If it holds another value now, the recorder may still make that change later.
 */
struct redirection {
    uint64_t pointer, function, alias;
    bool needs_jump; /* the alias is unused memory, and a jump to the function must be put there */
};

struct message {
    enum message_type type;
    uint32_t process; /* an id in the trace */
    union {
        struct process_start start;
        struct hooked_function function;
        struct landing landing;
        struct redirection redirection;
        struct {
            uint64_t start, end;
        } unloaded;
        int64_t held_ns;     /* the longest that all threads of a process were held at once */
        int64_t stopped_ns;  /* how long the holder has been busy with stopped threads, in all */
        int64_t patience_ns; /* after which the holder ends a pause by itself */
        struct memory_use memory_use;
        int exit_status;
        bool by_loader;      /* a thread is at the loader's hook */
        bool has_allocators; /* the plan covers more than the loader */
    };
    struct error text; /* last, since only the bytes in use are sent */
};

enum { CONTROL_FDS = 2 };

/* `fds` is NULL, or CONTROL_FDS descriptors. Fails if the other side is gone, or takes nothing. */
bool control_send(int socket, const struct message *message, const int *fds);

/* For a message that may be dropped. It leaves room in the socket for those that may not. */
void control_offer(int socket, const struct message *message);

enum control_result { CONTROL_MESSAGE, CONTROL_NOTHING, CONTROL_CLOSED };

/* Waits up to `timeout_ms`. `fds`, unless NULL, receives CONTROL_FDS descriptors or -1s. */
enum control_result control_receive(int socket, int timeout_ms, struct message *message, int *fds);
