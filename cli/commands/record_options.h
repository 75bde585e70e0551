/* The command line of a recording. */
#pragma once

#include "tracer/protocol/options.h"

struct record_settings {
    struct trace_options trace;
    bool quiet, daemon, live;
};

/* Exits on wrong usage, --help and --version. */
void record_options_parse(struct record_settings *settings, int argc, char **argv);
void record_options_free(struct record_settings *settings);
