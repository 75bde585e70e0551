/*
 * A worker is a child of the watcher that records one process. It is a recorder like any other,
 * with a holder of its own, so a fault in one recording leaves the rest alone.
 */
#pragma once

#include <limits.h>
#include <signal.h>

#include "tracer/recorder/scan_order.h"
#include "tracer/watch/trigger.h"

struct worker_options {
    struct trace_options trace; /* without `pid` and `output` */
    const char *folder;
    int64_t rotate_ns, keep_bytes;
    struct trigger_level scan_at;
};

/* Asks a worker to start a new file, if that would make its file much smaller. */
#define WORKER_SHRINK_SIGNAL (SCAN_ORDER_SIGNAL + 1)

/* Ends a worker as SIGTERM does, and tells it that the cause is --duration. */
#define WORKER_DURATION_SIGNAL (SCAN_ORDER_SIGNAL + 2)

/* One packet from a worker to the watcher. */
struct worker_report {
    enum {
        WORKER_FILE,    /* `text` is the file that is being recorded, which now takes `bytes` */
        WORKER_NEWS,    /* `text` is for the log */
        WORKER_WARNING, /* so is this */
        WORKER_FAILED,  /* `text` is the error; the worker is about to end */
        WORKER_ENDED,   /* `text` says why; the worker is about to end */
    } type;
    int64_t bytes;
    char text[PATH_MAX];
};

/*
 * The life of a worker, from just after its fork. It ends when its process does, on SIGTERM, or
 * when the watcher dies. All signals must be blocked.
 */
void worker_run(const struct worker_options *options, pid_t target, pid_t watcher, int reports);
