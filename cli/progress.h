/* A line on standard error while a slow read goes on, if that is a terminal. */
#pragma once

#include <stdint.h>

#include "db/trace.h"

struct progress_line {
    int64_t next_at;
    bool shown;
};

/* Shows the progress of the trace's reads. `line` must last as long as they go on. */
void progress_start(struct progress_line *line, struct trace *trace);

/* Erases the line. Call it before printing anything. */
void progress_clear(struct progress_line *line);
