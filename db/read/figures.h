/* What is counted for a site, a node of a call tree, or a whole process. */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* A new figure is a name here, a field of `struct figures`, and a row of the table in figures.c. */
enum metric {
    METRIC_PEAK,
    METRIC_LIVE,
    METRIC_BYTES,
    METRIC_COUNT,
    METRIC_TEMPORARY,
    METRIC_FIRST, /* those before it are amounts, which can be added up */
    METRICS
};

#define AMOUNT_CHOICES "peak|live|bytes|count|temporary"
#define METRIC_CHOICES AMOUNT_CHOICES "|first"

enum metric_unit { UNIT_BYTES, UNIT_BLOCKS, UNIT_TIME };

/* All that commands, formats and views know about a figure. */
struct metric_info {
    const char *name; /* for --by */
    enum metric_unit unit;
    const char *key;       /* in JSON */
    const char *heading;   /* of a column */
    const char *help;      /* what that column holds */
    const char *qualifier; /* follows an amount, as in "2.0 MiB at the peak" */
    const char *pprof_type;
    const char *callgrind_event, *callgrind_title;
};

extern const struct metric_info metric_table[METRICS];

/* Negative where they are a difference. */
struct figures {
    union {
        struct {
            int64_t peak_bytes, live_bytes, bytes, count, temporary;
            int64_t first_ns; /* INT64_MAX if there is no allocation */
        };
        int64_t by_metric[METRICS];
    };
    int64_t live_count;
};

#define FIGURES_NONE ((struct figures){.first_ns = INT64_MAX})

/* A damaged trace can make this wrap, no worse. */
static inline void figures_add_amount(int64_t *sum, int64_t part, int sign)
{
    *sum = (int64_t)((uint64_t)*sum + (uint64_t)part * (uint64_t)sign);
}

/* Adds `part` (sign 1) or takes it away (sign -1). */
static inline void figures_add(struct figures *sum, const struct figures *part, int sign)
{
#pragma GCC unroll 8
    for (enum metric metric = 0; metric < METRIC_FIRST; metric++)
        figures_add_amount(&sum->by_metric[metric], part->by_metric[metric], sign);
    figures_add_amount(&sum->live_count, part->live_count, sign);
    if (part->first_ns < sum->first_ns)
        sum->first_ns = part->first_ns;
}

bool figures_are_zero(const struct figures *figures);

static inline int64_t figures_get(const struct figures *figures, enum metric metric)
{
    return figures->by_metric[metric];
}

/* The size of a figure whatever its sign. METRIC_FIRST is no amount, so that of the bytes. */
static inline uint64_t figures_weight(const struct figures *figures, enum metric metric)
{
    int64_t value = figures_get(figures, metric == METRIC_FIRST ? METRIC_BYTES : metric);
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

/* For sorting: the heaviest comes first, or by METRIC_FIRST the earliest. */
static inline int figures_compare(const struct figures *a, const struct figures *b,
                                  enum metric metric)
{
    if (metric == METRIC_FIRST && a->first_ns != b->first_ns)
        return a->first_ns < b->first_ns ? -1 : 1;
    uint64_t left = figures_weight(a, metric), right = figures_weight(b, metric);
    if (left == right) {
        left = figures_weight(a, METRIC_BYTES);
        right = figures_weight(b, METRIC_BYTES);
    }
    return (left < right) - (left > right);
}

bool metric_parse(const char *text, enum metric *metric, struct error *error);
