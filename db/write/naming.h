/* Adds names to the locations of a trace, after its recording has ended. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

struct naming_frame {
    const char *function, *file; /* NULL if unknown */
    int line;                    /* 0 if unknown */
};

struct naming_module {
    const char *path, *build_id; /* the latter may be NULL */
    int64_t locations;
    int64_t improved;          /* of them, those that gained a function or a source line */
    int64_t unnamed, lineless; /* those that lack one even so */
};

struct naming_source {
    /* Returns whether it has names for a module. `look_up` is called only if it has. */
    bool (*begin)(void *context, const struct naming_module *module);
    /* The frames of the call that returns to `offset`, innermost first; at least one. */
    size_t (*look_up)(void *context, uint64_t offset, const struct naming_frame **frames);
    /* Follows each `begin`. Returns whether it has read all that the module was built with. */
    bool (*end)(void *context, const struct naming_module *module);
    void *context;

    /* If there is a perf map: the name of the JIT code that returns to `address`, or NULL. */
    const char *(*look_up_jit)(void *context, uint64_t address);
    int64_t jit_pid; /* whose map that is, or 0; it matters if several processes have such code */
    struct naming_module *jit_outcome; /* gets the counts */
};

/*
 * Offers `source` each module that has a location without a function or a line. All changes are one
 * transaction, and none takes a name away. Fails if the trace is still being recorded.
 */
bool naming_improve(const char *path, const struct naming_source *source, struct error *error);
