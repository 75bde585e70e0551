/* Private to this folder. */
#pragma once

#include "tracer/recorder/process.h"
#include "tracer/recorder/session.h"

struct session {
    const struct trace_options *options;
    struct session_status status;
    pid_t holder;
    int control;
    struct recorder *recorder; /* NULL before the first step, and when it is over */
    struct process **processes;
    char **warnings;
    const char *reason; /* why it is ending */
    int64_t begun_at, next_commit;
};

/* Keeps the first error, and begins to detach. */
void session_fail(struct session *session, const struct error *error);
void session_commit(struct session *session);
void session_collect_warnings(struct session *session);

/* Acts on what the holder has sent, up to any change of phase. */
void session_read_messages(struct session *session);
