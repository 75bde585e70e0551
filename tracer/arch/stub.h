/*
 * The code that a hooked function's first instruction jumps to, in the fast engine.
 *
 *   malloc:  jmp entry                           the target's code
 *
 *   site:    struct probe_site                   the stub, in a region within a jump's reach
 *   slow:    open a frame
 *            call the probe  ------------------> probe_enter: sends a free, or walks the stack
 *            if the result is wanted, jmp -----> landing: call copy    in the target's libc
 *   pass:    close the frame                              jmp leave -> probe_leave: sends the
 *            jmp copy                                                  block, closes the frame,
 *   entry:   if this call matters, jmp slow                            returns to the caller
 *   copy:    malloc's first instructions, moved
 *            jmp malloc + 5
 *
 * Without sampling every call matters while the probe is enabled. With it, a call matters if it
 * uses up its lane's gap, or frees a block that may have been sampled; the others never open a
 * frame. A free is sent at its entry and then passes, so only an allocation uses the landing.
 *
 * The landing is dead padding inside a function of the target that has unwind data. The frame is
 * given that function's size and saved registers, so an exception or a debugger that unwinds from
 * inside malloc takes it for a frame of that function, and passes it:
 *
 *   higher addresses   | the caller's frame              |
 *                      | return address into the caller  | <- sp at the entry
 *                      | registers, where the landing's  |
 *                      |   function would have them      |
 *                      | (unused)                        |
 *                      | struct probe_frame              | <- sp in the stub and at the landing
 *                      | return address into the landing |
 *   lower addresses    | malloc's frame                  |
 *
 * A detach changes that last return address to the same function's own epilogue, so a call that is
 * under way needs nothing of ours afterwards.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "tracer/arch/arch.h"

enum { STUB_SIZE = 448 }; /* with the moved start of the function, which must follow it */

/* What a stub has to know of its function. Arguments count from 1, and 0 is none. */
struct stub_plan {
    uint32_t frame_size; /* with the return address */
    bool keeps_scratch;  /* callers of a function that is not exported may count on any register */
    bool samples;        /* the rest matters only if it does */
    uint8_t free_arg, size_arg, count_arg;
    bool narrow; /* the size has 32 bits */
    bool leaf;   /* the function calls no other that is hooked */
};

/* The first PROBE_SITE_SIZE bytes are left for the site. It runs at any address. */
struct stub {
    uint8_t bytes[STUB_SIZE];
    size_t size, entry;
};

struct stub stub_make(const struct stub_plan *plan);
