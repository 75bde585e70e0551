/* What a recording prints, all of it to standard error. */
#pragma once

#include "cli/commands/record_options.h"
#include "tracer/recorder/session.h"

void record_print_start(const struct record_settings *settings,
                        const struct session_status *status);

/* Starts zeroed. */
struct status_line {
    bool shown;
    int64_t time, events, stopped_time; /* when it was last shown */
};

/* Does nothing unless it is due, and we are in the foreground of a terminal. */
void record_print_status(struct status_line *line, const struct record_settings *settings,
                         const struct session_status *status);
void record_clear_status(struct status_line *line);

/* Reads the finished trace. */
void record_print_summary(const struct record_settings *settings,
                          const struct session_status *status);
