/* One row of `processes`: a program in an address space, from its start or the attach to its end.
 */
#pragma once

#include "tracer/protocol/control.h"
#include "tracer/protocol/receive.h"
#include "tracer/recorder/hooks/entry_points.h"
#include "tracer/recorder/ledger/timeline.h"
#include "tracer/recorder/recorder.h"
#include "tracer/recorder/stacks/unwinder.h"

/* Its index is the hook's id. */
struct process_hook {
    enum kind kind;
    uint16_t api;
    int64_t calls, calls_written;
    const struct entry_point *point;
    const struct binary *binary;
    uint64_t address; /* 0 while its library is not loaded */
    uint32_t row;     /* 0 if it is no allocator */
};

struct thread {
    struct ledger_thread ledger;
    pid_t tid;
    uint32_t unwound[KIND_COUNT]; /* what STACK_UNWOUND stands for */
    char name[17];
    bool active;             /* since the last commit */
    uint32_t active_commits; /* how many commits found it so */
};

struct thread_entry {
    uint64_t tid;
    struct thread *thread;
};

struct process {
    struct recorder *recorder;
    uint32_t id, parent;
    pid_t pid;
    char *command;
    int64_t start, time; /* `time` is that of its last event */

    struct receiver receiver;
    struct lifeline *lifeline;
    uint64_t lost; /* as counted in the recorder so far */
    struct modules modules;
    struct unwinder unwinder;
    struct ledger ledgers[KIND_COUNT];
    struct timeline timeline;
    int64_t next_rss;

    struct process_hook *hooks; /* an stb_ds array */
    bool starting;              /* since an exec, and its allocators are not hooked yet */
    bool has_landing, wants_rescan;
    unsigned loader_events;

    struct hash_table threads;
    struct thread *last_thread;
    struct hash_table lists;
    struct hash_table stack_ids, older_stack_ids; /* by hash */
    uint64_t stack_seed;
    uint32_t known_mask, known_count;
};

/* Takes over the descriptors of a MESSAGE_PROCESS. Returns NULL on failure. */
struct process *process_new(struct recorder *recorder, const struct message *message,
                            const int fds[CONTROL_FDS], struct error *error);

/* The thread with this id, which is added if it is new. */
struct thread *process_thread(struct process *process, pid_t tid);
void process_name_thread(struct process *process, struct thread *thread, const char name[16]);
void process_end_thread(struct process *process, struct thread *thread);

/* Adds to the timeline, if that is due. */
void process_tick(struct process *process);

/* Writes what has changed. */
void process_flush(struct process *process);

/* Writes all that is left, and frees it. */
void process_finish(struct process *process, int exit_status);
