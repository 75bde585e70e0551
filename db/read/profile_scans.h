/* The scans that a profile's filter chooses, and what an answer that rests on them lacks. */
#pragma once

#include "db/read/profile.h"

/*
 * Fills the profile's `scans`, which may stay empty: for each chosen process its latest scan, or
 * the one nearest to the filter's moment.
 */
bool profile_scans_load(struct profile *profile, struct trace *trace, struct error *error);

/*
 * The same for an answer that comes from the scans alone, so it fails if there are none. Their
 * caveats replace those that are only about recorded blocks.
 */
bool profile_scans_require(struct profile *profile, struct trace *trace, struct error *error);

/* The profile's scan of this process, or NULL. */
const struct scan *profile_scans_find(const struct profile *profile, int64_t process_id);

/* The process of one of the profile's scans; never NULL. */
const struct summary_process *profile_scans_process(const struct profile *profile,
                                                    const struct scan *scan);
