/*
 * Follows the list of libraries that the loader keeps for debuggers. It tells what a dlopen has
 * added, which spares reading all of a process's mappings again.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Starts zeroed. */
struct link_map_reader {
    uint64_t debug;              /* the address of the loader's r_debug, or 0 */
    uint64_t last, last_dynamic; /* the last entry, and its l_ld; 0 if the list must be read anew */
};

enum link_change {
    LINK_UNDER_WAY, /* the loader will call again when it is done */
    LINK_ADDED,     /* nothing has gone, and no new library begins above `*highest` */
    LINK_UNKNOWN,
};

/* For a process that has a thread at the loader's hook. `memory` is its /proc/PID/mem. */
enum link_change link_map_read(struct link_map_reader *reader, pid_t pid, int memory,
                               uint64_t *highest);

/*
 * The biases of the program and its libraries in the order of their loading, without those in a
 * namespace of dlmopen's. An stb_ds array.
 */
uint64_t *link_map_biases(pid_t pid, int memory);
