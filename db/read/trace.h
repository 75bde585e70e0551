/* A trace, opened for reading. Nothing on the read side ever writes to the file. */
#pragma once

#include "common/error.h"
#include "common/progress.h"

struct trace;

/* Opens `path`, or the newest trace in this directory if it is NULL. Returns NULL on failure. */
struct trace *trace_open(const char *path, struct error *error);

void trace_close_at(struct trace **trace);
#define AUTO_TRACE __attribute__((cleanup(trace_close_at)))

const char *trace_path(const struct trace *trace);

/* Whether a recorder was writing the file when the present snapshot began. */
bool trace_is_recording(const struct trace *trace);

/*
 * All reads see one snapshot, until this call; the next read takes a new one. Call it before any
 * long wait, since a recorder can neither trim its log nor finish its file under a reader.
 */
void trace_release(struct trace *trace);

/* A read that `keep_going` stops fails. */
void trace_set_progress(struct trace *trace, struct progress progress);
