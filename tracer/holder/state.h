/* What the holder knows. Arrays and maps are stb_ds's. */
#pragma once

#include "tracer/holder/journal.h"
#include "tracer/holder/restart.h"
#include "tracer/protocol/channel.h"
#include "tracer/protocol/control.h"
#include "tracer/protocol/options.h"

/* A thread, or a child that shares its parent's memory. */
struct task {
    pid_t tid, tgid;
    struct space *space; /* NULL if it has stopped before its parent's report of it */
    enum {
        TASK_RUNNING,
        TASK_HELD,   /* in a PTRACE_EVENT_STOP */
        TASK_PARKED, /* in vfork: it cannot stop now, but will before it runs again */
    } state;
    bool group_stopped;
    bool interrupted; /* and has not stopped for it yet */
    bool announced;   /* to the recorder and the engine */
    bool leaves;      /* at its first stop: a child of vfork that needs no tracer */
    struct handler_trail {
        bool possible;            /* a signal handler may be due to return into our code */
        uint64_t lowest, highest; /* stack pointers that it was signalled at there; 0 if unknown */
    } trail;
    struct interrupted_wait wait;
    int64_t born;
    void *engine; /* the engine's own */
};

/* What is to be done once every task of a space is held. */
enum want {
    WANT_INSTALL = 1,
    WANT_RESCAN = 2,
    WANT_ENGINE = 4, /* only the engine's own `settle` */
    WANT_DETACH = 8,
};

enum origin { SPACE_ATTACHED, SPACE_FORKED, SPACE_EXECUTED };

/* An address space. */
struct space {
    struct holder *holder;
    pid_t pid;
    uint32_t id, parent; /* in the trace; id is 0 if it is not being recorded */
    enum origin origin;
    bool initial;  /* the recording has not begun until its allocators are hooked */
    bool filtered; /* by a seccomp filter that we know nothing of */
    bool cleaned;  /* nothing of ours is in it, and only parked tasks are left to let go */
    struct task **tasks;
    int memory;
    uint64_t syscall_code;
    struct journal journal;
    struct near_region *regions;
    struct channel_view view;
    void *engine; /* the engine's own */

    unsigned wants;
    bool holding;
    int64_t held_since; /* the start of this hold */
    int64_t last_stop_at;
    int64_t retry_at; /* while it wants something and is not holding */
    int removal_tries;
    int exit_status;
    int64_t ended_at;
};

/* Whether a task that stops is to stay held, since a hold is on or about to begin. */
static inline bool space_is_gathering(const struct space *space)
{
    return space->holding || (space->wants && !space->retry_at);
}

/* A report from waitid. */
struct stop {
    pid_t tid;
    bool ended;
    int status; /* as a shell gives it, if it ended; or else the signal, and the event above that */
};

struct holder {
    const struct trace_options *options;
    const struct engine *engine;
    int control; /* -1 once the recorder is gone */
    struct {
        pid_t key;
        struct task *value;
    } * tasks;
    struct space **spaces;
    struct space **ended; /* kept a moment, for children whose parent died before it told of them */
    struct stop *stops;   /* reaped and not yet handled, from `next_stop` on */
    size_t next_stop;
    bool polls;   /* the last stop came soon, so the next is polled for */
    size_t peeks; /* since every task was last asked for a stop */
    uint32_t process_count;

    pid_t command; /* 0 unless a launched command is running */
    int exec_errors;
    bool attached, failed, detaching, detached;
    const char *why; /* it detaches, if it decided that itself */
    int64_t longest_hold;
    int64_t alone_since; /* when it first had no task left */
};
