/* The instructions by which a binary calls rt_sigprocmask and rt_sigaction. */
#pragma once

#include "tracer/recorder/hooks/binary.h"

/*
 * Their addresses in the file, as an stb_ds array for the caller to free. libc makes these calls in
 * line, as in posix_spawn and at a thread's exit, so no hook on a function would see them all.
 */
uint64_t *signal_calls_find(const struct binary *binary);
