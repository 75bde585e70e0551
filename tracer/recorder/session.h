/* One recording, as the process that the user started sees it. */
#pragma once

#include "tracer/protocol/options.h"
#include "tracer/recorder/scan_order.h"
#include "tracer/recorder/status.h"

/*
 * Forks the holder, so the caller must have no threads yet, and in a launch must not have changed
 * what the command inherits. `options` must outlive the session. Returns NULL on failure.
 */
struct session *session_new(const struct trace_options *options, struct error *error);

/* The one descriptor that the session has open before its first step. */
int session_descriptor(const struct session *session);

/*
 * Does what is due, and waits a moment if nothing is. Returns whether `wake_fd` is readable, which
 * also ends the wait.
 */
bool session_step(struct session *session, int wake_fd);

/* Once the recording has begun, a launched command waits for this. */
void session_release_command(struct session *session);

/*
 * Scans every recorded process into the trace, in the background. A zeroed order takes the options
 * of the recording, and makes a warning and a note of a failure.
 */
void session_scan(struct session *session, union scan_order order);

/* Begins to detach. `reason` must outlive the session. */
void session_stop(struct session *session, const char *reason);

/*
 * While an unattended recording is in SESSION_RECORDING, asks it to go on in a new file, with its
 * live blocks. The status counts the rotation once it is over, and has the new path if it worked.
 * If its stacks have more than `most_nodes` frames in all, it lets go of some: see shedding.h.
 */
void session_rotate(struct session *session, const char *path, size_t most_nodes);

const struct session_status *session_status(const struct session *session);

/* The next thing that the user should know, which the caller frees; or NULL. */
char *session_take_warning(struct session *session);

/* Its phase must be SESSION_OVER. */
void session_free(struct session *session);
