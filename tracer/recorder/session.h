/* One recording, as the process that the user started sees it. */
#pragma once

#include "common/error.h"
#include "tracer/protocol/options.h"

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
};

/*
 * Forks the holder, so the caller must have no threads yet, and in a launch must not have changed
 * what the command inherits. `options` must outlive the session. Returns NULL on failure.
 */
struct session *session_new(const struct trace_options *options, struct error *error);

/* The one descriptor that the session has open before its first step. */
int session_descriptor(const struct session *session);

/* Does what is due. Waits a moment if nothing is, unless `wake_fd` is readable, which it returns.
 */
bool session_step(struct session *session, int wake_fd);

/* Once the recording has begun, a launched command waits for this. */
void session_release_command(struct session *session);

/* Begins to detach. `reason` must outlive the session. */
void session_stop(struct session *session, const char *reason);

const struct session_status *session_status(const struct session *session);

/* The next thing that the user should know, which the caller frees; or NULL. */
char *session_take_warning(struct session *session);

/* Its phase must be SESSION_OVER. */
void session_free(struct session *session);
