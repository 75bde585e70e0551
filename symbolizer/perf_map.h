/* Names of JIT-compiled code, from the perf-PID.map file that a runtime writes. */
#pragma once

#include <stdint.h>

/* An empty map. */
struct perf_map *perf_map_new(void);
void perf_map_free(struct perf_map *map);

/*
 * Reads the whole lines that `fd`, a regular file, has gained since the last call. Returns how many
 * of them were malformed, and so skipped.
 */
unsigned perf_map_update(struct perf_map *map, int fd);

/* The newest name that covers `address`, or NULL. It is valid until the next update. */
const char *perf_map_lookup(struct perf_map *map, uint64_t address);
