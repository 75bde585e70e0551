/* The instructions by which a binary calls rt_sigprocmask, rt_sigaction and clone3. */
#pragma once

#include "tracer/recorder/hooks/binary.h"

struct signal_call_site {
    uint64_t address; /* in the file */
    bool is_clone;
};

/*
 * Returns an stb_ds array for the caller to free. libc makes these calls in
 * line, as in posix_spawn and at a thread's exit, so no hook on a function would see them all.
 */
struct signal_call_site *signal_calls_find(const struct binary *binary);
