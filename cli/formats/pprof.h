/* One pprof profile of several recordings, in which each sample is labelled with its process. */
#pragma once

#include <stdio.h>

#include "db/read/profile.h"

struct pprof_process {
    int64_t id; /* in the trace */
    const char *name;
};

/* `metric` is the one that a viewer shows first. Returns NULL on failure. */
struct pprof *pprof_begin(FILE *out, enum metric metric, struct error *error);

/* Adds the sites of these processes, an stb_ds array. The profile may be freed afterwards. */
void pprof_add_labelled(struct pprof *pprof, const struct profile *profile,
                        const struct pprof_process *processes);

/* Writes what is left, and frees it. */
void pprof_end(struct pprof *pprof);
