/* Which blocks a viewer shows. Every command and every view takes this one type. */
#pragma once

#include "db/read/summary.h"

enum { FILTER_MAX_PATTERNS = 64 };

#define FILTER_END INT64_MAX       /* as a time: the end of the trace */
#define FILTER_PEAK INT64_C(-1)    /* as `at_ns`: the highest peak among the chosen processes */
#define FILTER_BACK INT64_C(-2)    /* a time less than this is so much before the end */
#define FILTER_ANY_KIND KIND_COUNT /* heap; or custom, if only that has blocks */

/* Plain data that may be copied. Strings are borrowed, and NULL lets everything through. */
struct filter {
    const char *process;  /* a PID, or else processes.id, or a pattern for the program's name */
    const char *thread;   /* that allocated: a TID, or else threads.id, or a pattern for its name */
    const char *function; /* a pattern; only stacks that pass through such a function */
    enum kind kind;
    int64_t since_ns, until_ns; /* only blocks allocated in this range, ends included */
    int64_t at_ns;              /* later allocations and frees have not happened yet */
    bool holders;       /* in place of stacks, the holders that scans found; see holder_sites.h */
    bool keep_wrappers; /* do not fold the well-known allocator wrappers */
    const char *skips[FILTER_MAX_PATTERNS]; /* patterns for more wrappers; NULL after the last */
    const char *own[FILTER_MAX_PATTERNS];   /* paths of the user's own sources; the same */
};

#define FILTER_ALL                                                                                 \
    ((struct filter){.kind = FILTER_ANY_KIND, .until_ns = FILTER_END, .at_ns = FILTER_END})

bool filter_parse_kind(const char *text, enum kind *kind, struct error *error);

/* A time, which with a minus sign counts back from the end. */
bool filter_parse_time(const char *text, int64_t *ns, struct error *error);

/* Such a time, "peak" or "end". */
bool filter_parse_moment(const char *text, int64_t *ns, struct error *error);

bool filter_counts_back(const struct filter *filter);

/* Settles the times that count back, as far as to the start. Fails if the range is then empty. */
bool filter_resolve_times(struct filter *filter, const struct summary *summary,
                          struct error *error);

/* Its `at_ns`, or the time of the peak that it asks for. */
int64_t filter_moment(const struct filter *filter, const struct summary *summary);

/*
 * Settles all times and FILTER_ANY_KIND, and sets `holders` if the trace has nothing but a scan.
 * Fails if it names what the trace at `path` lacks.
 */
bool filter_resolve(struct filter *filter, const struct summary *summary, const char *path,
                    struct error *error);

bool filter_has_process(const struct filter *filter, const struct summary *summary,
                        const struct summary_process *process);
bool filter_has_thread(const struct filter *filter, const struct summary *summary,
                       const struct summary_thread *thread);

/* Whether figures must be added up from block rows, which takes time in proportion to them. */
bool filter_needs_blocks(const struct filter *filter);
