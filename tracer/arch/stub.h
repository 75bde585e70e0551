/* The code that a hooked function's first instruction jumps to, in the fast engine. */
#pragma once

#include "tracer/protocol/probe.h"

enum { STUB_SIZE = 448 }; /* with the moved start of the function, which must follow it */
enum { STUB_PASS = PROBE_SITE_DISTANCE + 8 }; /* closes its frame, and goes on to the function */

struct stub {
    uint8_t bytes[STUB_SIZE];
    size_t size, entry;
};

/* `address` is where it is to go. Fills in `site.original`. */
struct stub stub_make(struct probe_site site, uint64_t address);
