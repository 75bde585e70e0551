/* What a trace lacks for code that is in no file, and which runtime made that code. */
#pragma once

#include "db/read/caveat.h"
#include "db/read/trace.h"

/* The `whole` of a CAVEAT_UNNAMED_JIT. */
enum jit_runtime { JIT_RUNTIME_OTHER, JIT_RUNTIME_JVM, JIT_RUNTIME_NODE, JIT_RUNTIME_PYTHON };

/* Adds to the stb_ds array `*caveats`. They follow the trace, so later names make them go away. */
bool jit_gaps_add(struct trace *trace, struct caveat **caveats, struct error *error);
