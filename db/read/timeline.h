/* Memory over time. */
#pragma once

#include "db/read/filter.h"

enum series { SERIES_HEAP, SERIES_MMAP, SERIES_RSS, SERIES_COUNT };

struct timeline_point {
    int64_t time_ns;
    int64_t bytes[SERIES_COUNT];
};

/*
 * Sets `points` to an stb_ds array, by rising time, that the caller frees. It is the sum over the
 * processes that the filter chooses, each counted with its last figures until it ends.
 */
bool timeline_load(struct trace *trace, const struct summary *summary, const struct filter *filter,
                   struct timeline_point **points, struct error *error);
