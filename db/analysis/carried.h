/*
 * Verdicts in a file of `watch` that has a predecessor. Such a file may have only just begun, and
 * of the time before it has only the blocks that were still live:
 *
 *     attach                                from_ns    end
 *       |  blocks that were freed: no rows     |  all   |
 *       |  blocks that were live: carried over |  rows  |
 *
 * So a site that had freed next to nothing is judged as in one long recording. At any other, the
 * earlier levels are too low, and a full cache would seem to grow. That one gets a verdict only
 * where the ages of its live blocks, or the file's own time, are enough for it.
 */
#pragma once

#include "db/analysis/verdict.h"
#include "db/read/blocks.h"

/* One site. Starts from carried_new. */
struct carried {
    struct history wide; /* it reaches back before the file */
    int64_t from_ns, process_start_ns, first_ns;
    double missing_bytes; /* of its blocks that have no rows */
    double live_bytes;
    int64_t live_rows, new_rows, freed_rows;
    /* Its live blocks, but for the youngest, by the quarter of its life in which they were made. */
    double kept_blocks[4], kept_bytes;
    int64_t kept_rows;
    bool is_sampled;
};

/* `figures` are those of all the site's stacks, and `last_ns` is the file's last allocation. */
struct carried carried_new(const struct profile *profile, const struct summary_process *process,
                           const struct figures *figures, int64_t last_ns);

void carried_add(struct carried *carried, const struct block *block);

/* `own` is the site's history over the file's own time. Sets `*growth`, in bytes a second. */
enum verdict carried_verdict(const struct carried *carried, const struct history *own,
                             double *growth);
