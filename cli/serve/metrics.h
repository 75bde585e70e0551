/* /metrics, in Prometheus's text format. */
#pragma once

#include <stdio.h>

#include "db/read/summary.h"
#include "tracer/watch/watch.h"

/* A process that is running, and that the client has asked about. */
struct served_process {
    const struct summary_process *process;
    char name[17];
};

struct served_file {
    const char *path;
    struct summary *summary;
    struct served_process *processes; /* an stb_ds array */
};

/* `files` is an stb_ds array. Without `totals`, the watcher's own metrics are left out. */
void metrics_write(const struct served_file *files, const struct watch_totals *totals, FILE *out);
