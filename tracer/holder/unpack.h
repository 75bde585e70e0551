/*
 * A packed program, as UPX makes them, starts as a small static stub with no allocator. That
 * unpacks the real program, maps the system's loader, and jumps there. Nothing marks a stub as one,
 * so any command with no allocator may run for as long as it does only what a stub would do.
 */
#pragma once

#include "tracer/holder/state.h"

/* Starts zeroed, but for `task`, which must be the only one of its space. */
struct unpacker {
    struct task *task;
    uint64_t own_file; /* the descriptor of its last memfd, which it may write to; or 0 */
    int calls;
};

/*
 * Lets the held task run until it has mapped more code, and holds it again. Returns false if it is
 * about to do anything that could be noticed outside it, and the caller must then kill it.
 */
bool unpack_run(struct unpacker *unpacker);
