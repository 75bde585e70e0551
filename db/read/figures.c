#include "db/read/figures.h"

#include <string.h>

const struct metric_info metric_table[METRICS] = {
    [METRIC_PEAK] = {.name = "peak",
                     .unit = UNIT_BYTES,
                     .key = "peak_bytes",
                     .heading = "PEAK",
                     .help = "bytes that were live when the process's total was highest",
                     .qualifier = "at the peak",
                     .pprof_type = "peak_space",
                     .callgrind_event = "Peak",
                     .callgrind_title = "Bytes live at the peak"},
    [METRIC_LIVE] = {.name = "live",
                     .unit = UNIT_BYTES,
                     .key = "live_bytes",
                     .heading = "LIVE",
                     .help = "bytes not freed by the end, or by the moment picked",
                     .qualifier = "live",
                     .pprof_type = "inuse_space",
                     .callgrind_event = "Live",
                     .callgrind_title = "Bytes live at the end"},
    [METRIC_BYTES] = {.name = "bytes",
                      .unit = UNIT_BYTES,
                      .key = "bytes",
                      .heading = "BYTES",
                      .help = "all bytes ever allocated",
                      .qualifier = "allocated",
                      .pprof_type = "alloc_space",
                      .callgrind_event = "Bytes",
                      .callgrind_title = "Bytes allocated"},
    [METRIC_COUNT] = {.name = "count",
                      .unit = UNIT_BLOCKS,
                      .key = "count",
                      .heading = "COUNT",
                      .help = "all blocks ever allocated",
                      .qualifier = "allocated",
                      .pprof_type = "alloc_objects",
                      .callgrind_event = "Count",
                      .callgrind_title = "Blocks allocated"},
    [METRIC_TEMPORARY] = {.name = "temporary",
                          .unit = UNIT_BLOCKS,
                          .key = "temporary",
                          .heading = "TEMP",
                          .help = "blocks freed by their thread before it allocated again",
                          .qualifier = "temporary",
                          .pprof_type = "temporary_objects",
                          .callgrind_event = "Temporary",
                          .callgrind_title = "Temporary blocks"},
    [METRIC_FIRST] = {.name = "first",
                      .unit = UNIT_TIME,
                      .key = "first_ns",
                      .heading = "FIRST",
                      .help = "when the first block was allocated"},
};

bool figures_are_zero(const struct figures *figures)
{
    for (enum metric metric = 0; metric < METRIC_FIRST; metric++)
        if (figures->by_metric[metric])
            return false;
    return !figures->live_count;
}

bool metric_parse(const char *text, enum metric *metric, struct error *error)
{
    for (enum metric each = 0; each < METRICS; each++) {
        if (strcmp(text, metric_table[each].name) == 0) {
            *metric = each;
            return true;
        }
    }
    return FAIL(error, "'%s' is not one of " METRIC_CHOICES, text);
}
