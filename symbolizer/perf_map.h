/* Names of JIT-compiled code, from the perf-PID.map file that a runtime writes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Past these limits the older lines are left out, so that a map never takes more than 64 MiB. */
enum { PERF_MAP_MOST_LINES = 1 << 20, PERF_MAP_MOST_BYTES = 256 << 20 };

/* An empty map. */
struct perf_map *perf_map_new(void);
void perf_map_free(struct perf_map *map);

/*
 * Reads the whole lines that `fd`, a regular file, has gained since the last call, or all of them
 * if it has been rewritten or is another file. Returns how many were malformed, and so skipped.
 * Names are read when they are looked up, so `fd` must stay open until the next update.
 */
unsigned perf_map_update(struct perf_map *map, int fd);

/* Changes whenever an update does, so that a caller knows when to look again. */
uint64_t perf_map_generation(const struct perf_map *map);

/* Whether lines have been left out for the limits above. */
bool perf_map_is_partial(const struct perf_map *map);

/* The newest name that covers `address`, or NULL. It is valid until the next call. */
const char *perf_map_lookup(struct perf_map *map, uint64_t address);
