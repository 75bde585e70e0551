/* What is counted for a site, a node of a call tree, or a whole process. */
#pragma once

#include <stdint.h>

#include "common/error.h"

enum metric {
    METRIC_PEAK,
    METRIC_LIVE,
    METRIC_BYTES,
    METRIC_COUNT,
    METRIC_TEMPORARY,
    METRIC_FIRST,
    METRICS
};

#define AMOUNT_CHOICES "peak|live|bytes|count|temporary"
#define METRIC_CHOICES AMOUNT_CHOICES "|first"

/* Negative where they are a difference. */
struct figures {
    int64_t peak_bytes, live_bytes, live_count, bytes, count, temporary;
    int64_t first_ns; /* INT64_MAX if there is no allocation */
};

#define FIGURES_NONE ((struct figures){.first_ns = INT64_MAX})

/* Adds `part` (sign 1) or takes it away (sign -1). A damaged trace can make this wrap, no worse. */
static inline void figures_add(struct figures *sum, const struct figures *part, int sign)
{
#define ADD(field)                                                                                 \
    (sum->field = (int64_t)((uint64_t)sum->field + (uint64_t)part->field * (uint64_t)sign))
    ADD(peak_bytes), ADD(live_bytes), ADD(live_count), ADD(bytes), ADD(count), ADD(temporary);
#undef ADD
    if (part->first_ns < sum->first_ns)
        sum->first_ns = part->first_ns;
}

bool figures_are_zero(const struct figures *figures);

static inline int64_t figures_get(const struct figures *figures, enum metric metric)
{
    switch (metric) {
    case METRIC_PEAK:
        return figures->peak_bytes;
    case METRIC_LIVE:
        return figures->live_bytes;
    case METRIC_BYTES:
        return figures->bytes;
    case METRIC_COUNT:
        return figures->count;
    case METRIC_TEMPORARY:
        return figures->temporary;
    default:
        return figures->first_ns;
    }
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

const char *metric_name(enum metric metric);
bool metric_parse(const char *text, enum metric *metric, struct error *error);
