/* The command line of `watch`. */
#pragma once

#include "cli/commands/record_options.h"
#include "cli/serve/endpoint.h"
#include "tracer/watch/watch.h"

struct watch_settings {
    struct record_settings record;
    struct selector selector;
    struct worker_options worker;
    struct endpoint endpoint;
    const char *token_file;
};

/* Exits on wrong usage and --help. */
void watch_options_parse(struct watch_settings *settings, int argc, char **argv);
void watch_options_free(struct watch_settings *settings);
