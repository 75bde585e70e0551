/* The holder: the small process that alone calls ptrace, and undoes its work whatever happens. */
#pragma once

#include "common/error.h"
#include "tracer/protocol/options.h"

/* Forks it, and sets `*control` to the socket that leads there. Returns its pid, or -1. */
pid_t holder_start(const struct trace_options *options, int *control, struct error *error);
