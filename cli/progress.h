/* A line on standard error while a slow read goes on, if that is a terminal. */
#pragma once

#include <stdint.h>

#include "db/read/trace.h"

struct progress_line {
    const char *doing;
    int64_t next_at;
    bool shown;
};

/* Shows the progress of the trace's reads. `line` must last as long as they go on. */
void progress_start(struct progress_line *line, struct trace *trace);

/* For other work on a started line, such as "writing". Its function is NULL if none is shown. */
struct progress progress_of(struct progress_line *line, const char *doing);

/* Erases the line. Call it before printing anything. */
void progress_clear(struct progress_line *line);
