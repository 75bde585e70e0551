/* Finds the regions of probes in a target, whichever holder or release put them there. */
#pragma once

#include "tracer/linux/proc.h"
#include "tracer/protocol/header.h"

/* Whether a probe's region begins at `address`. */
bool core_header_read(int memory, uint64_t address, struct probe_header *header);

/* True for exactly one of the mappings that each probe's region consists of. */
bool core_header_find(int memory, const struct mapping *mapping, struct probe_header *header);

/* Whether the mapping is the addresses for a region, whose holder died before it wrote a header. */
bool core_header_is_missing(int memory, const struct mapping *mapping);
