/* Loads the scans of a trace. A trace of format 1 has none. */
#pragma once

#include "db/read/trace.h"
#include "db/scan.h"

/*
 * Sets `*scans` to an stb_ds array, oldest first, which may be empty. Each has its memory, its
 * allocators and its doubts, but no holders or groups until scans_load_details.
 */
bool scans_load(struct trace *trace, struct scan **scans, struct error *error);

/* Adds the holders and the groups. Fails unless every id in them refers to something. */
bool scans_load_details(struct trace *trace, struct scan *scan, struct error *error);

/* What a recorder has made of one order to scan. The arrays are stb_ds arrays. */
struct scan_answers {
    bool are_all; /* no more will come */
    int64_t *scan_ids;
    char **errors; /* for lines_free */
};

/* Fails if the trace is of a format that has no scans, so that its recorder cannot be asked. */
bool scans_load_answers(struct trace *trace, uint32_t token, struct scan_answers *answers,
                        struct error *error);

void scans_free_at(struct scan **scans);
#define AUTO_SCANS __attribute__((cleanup(scans_free_at)))

/* The latest scan of this process, or of any if `process_id` is 0; or NULL. */
struct scan *scans_latest(struct scan *scans, int64_t process_id);
