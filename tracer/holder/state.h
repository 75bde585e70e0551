/* What the holder knows. Arrays and maps are stb_ds's. */
#pragma once

#include <sys/types.h>

#include "tracer/holder/journal.h"
#include "tracer/protocol/channel.h"
#include "tracer/protocol/control.h"
#include "tracer/protocol/options.h"

/* The call with a timeout that a task was last interrupted in. */
struct interrupted_wait {
    uint64_t sp;
    long number;
    int64_t timeout, since;
    bool followed; /* the task stops at system calls, so we see when this one returns */
};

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
    bool interrupted;        /* and has not stopped for it yet */
    bool signal_unreaped;    /* it is at a signal, which it will take if the holder dies */
    bool trap_was_unblocked; /* perhaps, by a holder that has been killed */
    bool announced;          /* to the recorder and the engine */
    bool leaves;             /* at its first stop: a child of vfork that needs no tracer */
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
    WANT_PAUSE = 16, /* for a scanner, or to reap the child that was forked for one */
    WANT_AUDIT = 32, /* put back hooks that the target has dropped */
};

enum origin { SPACE_ATTACHED, SPACE_FORKED, SPACE_EXECUTED };

/*
 * The states of an address space. Any of them leads to SPACE_ENDED when the last task is gone.
 *
 *              wants something                   a task is slow to stop
 *     RUNNING -----------------> +---------+ --------------------------> AWAITING_FIRST_HOLD
 *             <----------------- | HOLDING | <-------------------------- AWAITING_SLOW_TASK
 *                 it is done     |         |        it has stopped
 *                                |         |
 *                  detached      |         |    a thread is in our code
 *      LET_GO <----------------- |         | --------------------------> AWAITING_EXIT_
 *                                +---------+ <-------------------------- FROM_OUR_CODE
 *                                                   at `retry_at`
 *
 * Tasks stay held only in HOLDING, and in RUNNING once something is wanted. space_enter asserts
 * what holds in each state.
 */
enum space_state {
    SPACE_RUNNING,
    SPACE_HOLDING,                     /* every task is asked to stop, and stays stopped */
    SPACE_AWAITING_FIRST_HOLD,         /* as the next, but nothing in it has been touched yet */
    SPACE_AWAITING_SLOW_TASK,          /* the other tasks run meanwhile */
    SPACE_AWAITING_EXIT_FROM_OUR_CODE, /* its hooks are gone, and its tasks run for a moment */
    SPACE_LET_GO, /* only tasks in vfork are left, and each is detached when it stops */
    SPACE_ENDED,
};

/* See snapshot_child.h. */
struct snapshot_child {
    enum { CHILD_NONE, CHILD_STOPPED, CHILD_DYING, CHILD_ZOMBIE } state;
    pid_t pid, inner_pid; /* as we number it, and as the target does */
};

/* What a space keeps for scans. */
struct pause_state {
    bool wanted; /* a scanner waits at `socket` */
    int socket;
    int64_t patience;
    struct snapshot_child child;
    struct pause_thread *exited; /* the threads that the exit of the process has ended so far */
};

/* An address space. */
struct space {
    struct holder *holder;
    pid_t pid;
    uint32_t id, parent; /* in the trace; id is 0 if it is not being recorded */
    enum origin origin;
    enum space_state state;
    bool initial;          /* the recording has not begun until its allocators are hooked */
    bool filtered;         /* by a seccomp filter that we know nothing of */
    bool frozen;           /* since the last hold began, a task was found unable to run */
    bool keeps_patches;    /* its code could not be restored, so all that the patches need stays */
    bool was_slow_to_stop; /* a hold has been given up */
    bool lost_hooks_told;
    bool is_wrapper; /* a launched shell or the like, which has left work to unrecorded children */
    struct task **tasks;
    int memory;            /* /proc/PID/mem, or -1 before its first hold */
    pid_t memory_owner;    /* the task through which that was opened, or 0 if it is gone */
    uint64_t syscall_code; /* where remote calls are made from, or 0 */
    struct journal journal;
    struct near_region *regions;
    struct channel_view view;
    void *engine; /* the engine's own */
    struct pause_state pause;

    unsigned wants;     /* a set of `enum want` */
    int64_t held_since; /* the start of this hold */
    int64_t last_stop_at;
    int64_t retry_at; /* the earliest time for the next hold, in a state that awaits one */
    int64_t audited_at;
    int removal_tries;
    int exit_status;
    int64_t ended_at;
};

/* What a report from waitid means. */
enum stop_kind {
    STOP_ENDED,       /* it has exited or been killed, and is now reaped */
    STOP_EXITING,     /* it is in the kernel, on its way out */
    STOP_EXEC,        /* reported under the leader's id, whichever thread called it */
    STOP_CLONE,       /* it has made a thread or a process */
    STOP_VFORK,       /* likewise, and it will now wait until that child calls exec or exits */
    STOP_VFORK_DONE,  /* that wait is over */
    STOP_INTERRUPTED, /* by PTRACE_INTERRUPT or SIGCONT, or as a new task */
    STOP_JOB_CONTROL, /* by SIGSTOP or one of its kind */
    STOP_SYSCALL,     /* at the entry or the exit of a remote call, or of a wait that we follow */
    STOP_SIGNAL,      /* a signal is about to be delivered */
};

struct stop {
    pid_t tid;
    enum stop_kind kind;
    union {
        int exit_status; /* for STOP_ENDED, as a shell gives it */
        int signal;      /* for STOP_SIGNAL */
    };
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
    bool polls;   /* the last stop came soon after the one before, so we poll for the next */
    size_t peeks; /* stops that were looked at since every task was last asked for one */
    uint32_t process_count;

    pid_t command; /* 0 unless a launched command is running */
    int exec_errors;
    bool attached, failed, detaching, detached;
    bool kept_patches_told;
    const char *why; /* the reason for the detach, unless the recorder ordered it */
    int64_t longest_hold;
    int64_t alone_since; /* when it first had no task left */
    uint64_t stop_count;
    uint64_t activity; /* that count and the heads of all rings, added up at the last tick */
    int64_t active_at; /* when that sum last changed */
};
