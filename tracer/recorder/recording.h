/*
 * The course of one recording: its processes, its file, its limits and its end.
 *
 *   SESSION_STARTING --recording_begin--> SESSION_RECORDING --recording_end--> SESSION_OVER
 *          |                                                                        ^
 *          +------------------- recording_end, with no file ------------------------+
 *
 * recording_stop only asks the holder to detach. The recording ends when the holder has done so.
 */
#pragma once

#include "tracer/recorder/oom.h"
#include "tracer/recorder/process.h"
#include "tracer/recorder/scan_queue.h"
#include "tracer/recorder/status.h"
#include "tracer/recorder/unattended.h"

/* Starts zeroed, but for the first three. */
struct recording {
    const struct trace_options *options;
    int control; /* the socket to the holder */
    struct session_status status;
    struct recorder *recorder;  /* NULL before the session's first step, and once it is over */
    struct process **processes; /* an stb_ds array, as is the next */
    char **warnings;
    const char *reason; /* why it is ending */
    int target_status;  /* the exit status that the holder has last given for `status.pid` */
    bool log_is_large;  /* and the user has been told */
    int64_t begun_at, next_commit;
    struct scan_queue scans;
    bool awaits_last_scan; /* the holder is told to detach once that has its images */
    struct unattended unattended;
    struct oom_watch oom;
    const char *killer; /* from oom_watch_blame, once SIGKILL has ended the first process */
};

void recording_tell_holder(const struct recording *recording, enum message_type type,
                           uint32_t process);

/* For a MESSAGE_PROCESS. */
void recording_add_process(struct recording *recording, const struct message *message,
                           const int *fds);

/* The process with this id in the trace, or NULL. */
struct process *recording_find_process(const struct recording *recording, uint32_t id);
void recording_end_process(struct recording *recording, struct process *process, int exit_status);

/* Creates the file, once every hook is in place. */
void recording_begin(struct recording *recording, int64_t held_ns);

/* Commits if that is due, enforces the limits, and brings the status up to date. */
void recording_tick(struct recording *recording);
void recording_commit(struct recording *recording);

/* Does nothing unless there is a trace, and it is not ending. */
void recording_scan(struct recording *recording, enum scan_occasion occasion,
                    union scan_order order);

/* Begins to detach, with --scan after a scan. `reason` must outlive the recording. */
void recording_stop(struct recording *recording, const char *reason);

/* Keeps the first error, and begins to detach. */
void recording_fail(struct recording *recording, const struct error *error);

/* Finishes the file. */
void recording_end(struct recording *recording, const char *reason);
