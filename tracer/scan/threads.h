/* Where the threads of an image have their stacks and their thread-local variables. */
#pragma once

#include "tracer/scan/modules.h"

/*
 * As glibc lays a thread out; the main thread has its stack apart from the rest.
 *
 *   stack_start      live_start    stack_end = tls_start    pointer          tls_end
 *        | unused and stale | frames in use |     static TLS    | struct pthread |
 */
struct thread_area {
    const struct image_thread *thread; /* NULL if it has ended, and libc keeps its stack to reuse */
    uint64_t stack_start, live_start, stack_end; /* all 0 if the stack was not found */
    uint64_t tls_start, pointer, tls_end;        /* all 0 if it has no thread pointer */
};

/* An stb_ds array for the caller to free: the image's threads in order, then the ended ones. */
struct thread_area *threads_find(const struct image *image, const struct scan_modules *modules);

/* Where a search for an allocator's thread-local variables begins; it ends at `pointer`. */
uint64_t threads_tls_search_start(const struct thread_area *area);

enum { THREAD_REGISTERS = 16, THREAD_RED_ZONE = 128 };

/* The general registers, by their DWARF numbers. */
void threads_registers(const struct image_thread *thread, uint64_t values[THREAD_REGISTERS]);
