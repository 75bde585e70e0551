/* How a recording is getting on, for whoever shows that to the user. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"

enum session_phase { SESSION_STARTING, SESSION_RECORDING, SESSION_OVER };

struct session_status {
    enum session_phase phase;
    bool began;  /* there is a trace */
    bool failed; /* see `error` */
    struct error error;
    char *path, *name; /* of the trace and of the first program, once they are known */
    pid_t pid;
    int64_t events, lost_events, live_bytes, file_size, duration;
    int64_t stopped_time; /* the least that the target's threads have stood at breakpoints */
    int exit_status; /* of a launched command; -1 while it runs, or if it never will be known */
    bool holder_gone;
    int64_t largest_rss;   /* of its processes */
    int64_t scans_running; /* or waiting for their turn */
    int64_t rotations;     /* how many are over, whether or not they made a new file */
    char ended[256];       /* why, as the trace has it */
};
