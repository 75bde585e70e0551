#include "db/read/figures.h"

#include <string.h>

bool figures_are_zero(const struct figures *figures)
{
    return !(figures->peak_bytes || figures->live_bytes || figures->live_count || figures->bytes ||
             figures->count || figures->temporary);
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
