/* The command line of a recording. */
#pragma once

#include "cli/option.h"
#include "tracer/protocol/options.h"

struct record_settings {
    struct trace_options trace;
    bool quiet, daemon, live;
};

/* The options that `watch` takes too. They fill record_settings, which start as the defaults. */
extern const struct command_option recording_options[];
struct record_settings record_options_defaults(void);

/* As --sample auto does. */
void record_options_sample_automatically(struct trace_options *trace);

/* Exits on wrong usage, --help and --version. */
void record_options_parse(struct record_settings *settings, int argc, char **argv);
void record_options_free(struct record_settings *settings);
