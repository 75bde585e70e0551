/* The scans of a recording, as the command line asks for them and shows them. */
#pragma once

#include <stdio.h>

#include "tracer/protocol/options.h"

/* alloctrace scan FILE. Returns the exit status. */
int scan_recording(const char *path, const struct scan_options *options, bool json);

/* Prints the last scan of the first process of a finished trace. Returns whether there is one. */
bool scan_recording_print_last(const char *path, FILE *out);
