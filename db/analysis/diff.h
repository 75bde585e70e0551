/* What changed between two traces, or two moments, matched by names. */
#pragma once

#include "db/read/profile.h"

enum diff_end { DIFF_OLD, DIFF_NEW, DIFF_ENDS };

struct diff_side {
    char *path;
    int64_t at_ns; /* FILTER_END, FILTER_PEAK or a time */
};

struct diff_pair {
    struct figures ends[DIFF_ENDS];
    uint32_t link; /* in `change`; for a group, of the stack that changed most */
};

struct diff {
    /*
     * NEW less OLD, with only the sites that changed. It has NEW's summary and filter, and the
     * other caveats of both. If it is `from_blocks`, peak and temporary are
     * unknown, and 0. Each site's id is an index in `pairs`.
     */
    struct profile *change;
    struct diff_pair *pairs; /* an stb_ds array */
    struct diff_pair total;
    bool is_of_one_scan; /* holders are compared, and both sides chose the very same scans */
    const char *commands[DIFF_ENDS];
    int64_t at_ns[DIFF_ENDS]; /* FILTER_END or a time; for holders, that of a recording's scan */
};

/*
 * Stacks match by their functions' names, and by lines too where both traces ran the same build of
 * a module. `traces` are the open files of `sides`, and may be one and the same. The moments of
 * `sides` replace the filter's. If either trace has nothing but a scan, holders are compared.
 * Returns NULL on failure.
 */
struct diff *diff_load(struct trace *const traces[DIFF_ENDS],
                       const struct diff_side sides[DIFF_ENDS], const struct filter *filter,
                       struct error *error);

/* To keep `change`, set it to NULL first. */
void diff_free(struct diff *diff);

/* The first of live, peak, bytes and count in which any site changed. */
enum metric diff_metric(const struct diff *diff);

/*
 * The sites that changed, grouped by their innermost `frames` as `struct tails` does, the greatest
 * change in `metric` first. An stb_ds array that the caller frees.
 */
struct diff_pair *diff_sites(const struct diff *diff, int64_t frames, enum metric metric);

void diff_add(struct diff_pair *sum, const struct diff_pair *part);

/* NEW less OLD. */
struct figures diff_change(const struct diff_pair *pair);
