#include "db/figures.h"

#include <string.h>

bool figures_are_zero(const struct figures *figures)
{
    return !(figures->peak_bytes || figures->live_bytes || figures->live_count || figures->bytes ||
             figures->count || figures->temporary);
}

int64_t figures_get(const struct figures *figures, enum metric metric)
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

uint64_t figures_weight(const struct figures *figures, enum metric metric)
{
    int64_t value = figures_get(figures, metric == METRIC_FIRST ? METRIC_BYTES : metric);
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

int figures_compare(const struct figures *a, const struct figures *b, enum metric metric)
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

const char *metric_name(enum metric metric)
{
    static const char *const names[METRICS] = {"peak",  "live",      "bytes",
                                               "count", "temporary", "first"};
    return names[metric];
}

bool metric_parse(const char *text, enum metric *metric, struct error *error)
{
    for (enum metric each = 0; each < METRICS; each++) {
        if (strcmp(text, metric_name(each)) == 0) {
            *metric = each;
            return true;
        }
    }
    return FAIL(error, "'%s' is not one of " METRIC_CHOICES, text);
}
