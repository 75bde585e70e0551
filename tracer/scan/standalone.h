/*
 * A scan with no recording, of a live process or of a core file. It makes a trace with no events.
 */
#pragma once

#include <time.h>

#include "common/error.h"
#include "db/scan.h"
#include "tracer/protocol/options.h"

struct standalone_scan {
    pid_t pid;
    char *command;
    time_t when;
    struct scan scan;
};

/* Forks a holder, so the caller must have no threads. Uses the pid and the scan's own options. */
bool standalone_scan_process(const struct trace_options *options, struct standalone_scan *found,
                             struct error *error);

/* `root` is as for core_open. */
bool standalone_scan_core(const struct trace_options *options, const char *path, const char *root,
                          struct standalone_scan *found, struct error *error);

/* Leaves no file if it fails. */
bool standalone_store(const struct standalone_scan *found, const char *path, bool force,
                      struct error *error);

void standalone_destroy(struct standalone_scan *found);
