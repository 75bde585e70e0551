/* A scan on one screen: where RSS is, who holds the heap, and what is lost. */
#pragma once

#include "db/read/profile.h"
#include "db/scan.h"

/*
 * Adds to an stb_ds array of lines, for lines_free. None is escaped yet. The scan needs its
 * details. `profile` is of the same trace, and names the stacks; it may be NULL.
 */
void scan_screen_lines(const struct scan *scan, const struct profile *profile, char ***lines);

/* Only the first part, on where RSS is. */
void scan_screen_memory(const struct scan *scan, const struct profile *profile, char ***lines);

/* Such as "8.0 GiB resident, glibc; paused 1.2 ms (precopy)". The caller frees it. */
char *scan_screen_heading(const struct scan *scan);
