/*
 * One row of `processes`: a program in an address space, from its start or the attach to its end.
 */
#pragma once

#include "tracer/protocol/control.h"
#include "tracer/protocol/receive.h"
#include "tracer/recorder/hooks/plan.h"
#include "tracer/recorder/ledger/accounts.h"
#include "tracer/recorder/samples.h"
#include "tracer/recorder/stacks/sent_stacks.h"
#include "tracer/recorder/thread_table.h"

struct process {
    struct recorder *recorder;
    uint32_t id, parent;
    pid_t pid;
    char *command;
    int64_t start;
    bool seen_from_exec; /* so it has no block from before its recording */
    int64_t static_bytes;
    struct memory_use last_memory_use; /* as it exited, if the holder saw that */

    struct receiver receiver;
    struct lifeline *lifeline;
    uint64_t lost; /* how many of the channel's lost events the recorder has counted */
    uint64_t lost_before_stall;

    struct modules modules;
    struct hook_table hooks;
    struct plan plan;
    struct python python;
    struct unwinder unwinder;
    struct sent_stacks sent_stacks;
    struct thread_table threads;
    struct accounts accounts;
    struct samples samples;
};

/* Takes over the descriptors of a MESSAGE_PROCESS. Returns NULL on failure. */
struct process *process_new(struct recorder *recorder, const struct message *message,
                            const int fds[CONTROL_FDS], struct error *error);

/* Adds to the timeline, if that is due. */
void process_tick(struct process *process);

/* Writes what has changed. */
void process_flush(struct process *process);

/* Writes all that is left, and frees the process. Its last events must have been read. */
void process_finish(struct process *process, int exit_status);
