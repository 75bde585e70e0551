/*
 * Names addresses in a binary, some time after they were seen. By then its file may hold another
 * build, whose names must never be lent to this one. For the namer's thread alone.
 */
#pragma once

#include "tracer/recorder/hooks/binary.h"

/* As debuginfo_lookup. */
size_t binary_names_lookup(struct binary *binary, uint64_t address,
                           const struct source_frame **frames);

/*
 * Follows each lookup, once its frames have been used. Returns a note for the caller to free, the
 * first time that names are found to be missing; or NULL.
 */
char *binary_names_finish_lookup(struct binary *binary);
