/*
 * The watcher finds processes, has a worker record each, and keeps the folder within its size. It
 * has no threads, so that it can fork at any time.
 */
#pragma once

#include "tracer/watch/selector.h"
#include "tracer/watch/worker.h"

enum { WATCH_MOST_TARGETS = 1000 };

struct watch_log {
    void (*write)(void *context, bool is_problem, const char *line);
    void *context;
};

/* A process that is being recorded. */
struct watch_recording {
    pid_t pid;
    const char *name, *path;
};

struct watch_totals {
    int64_t recorded, refused, folder_bytes;
};

/* The first two must outlive it. Returns NULL if the folder cannot be used. */
struct watch *watch_new(struct selector *selector, const struct worker_options *options,
                        struct watch_log log, struct error *error);

/* Readable when a worker has something to report. */
int watch_descriptor(const struct watch *watch);

/* Does what is due. Returns how many milliseconds may pass before the next call. */
int watch_step(struct watch *watch);

/* Begins to detach from everything. */
void watch_stop(struct watch *watch, bool reached_duration);

/* Whether no process is being recorded, and none can come. */
bool watch_is_over(const struct watch *watch);

/* An stb_ds array, which the caller frees, and whose strings last until the next step. */
struct watch_recording *watch_recordings(const struct watch *watch);

struct watch_totals watch_totals(const struct watch *watch);

void watch_free(struct watch *watch);
