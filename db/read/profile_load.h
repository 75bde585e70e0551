/* Reads a profile from a trace: its summary, its stacks, and the sites that a filter chooses. */
#pragma once

#include "db/read/profile.h"

/*
 * Under a filter by thread or time, `peak_bytes` counts those of the chosen blocks that were live
 * at their process's peak. Returns NULL if the trace is damaged, the filter wrong, or on a cancel.
 */
struct profile *profile_load(struct trace *trace, const struct filter *filter, struct error *error);

/*
 * The same for an answer that comes from the trace's scans: see profile_scans_require. The sites
 * are those of the whole recording, and serve to name the scans' stacks.
 */
struct profile *profile_load_scanned(struct trace *trace, const struct filter *filter,
                                     struct error *error);
