#include "cli/commands/scan_options.h"

#include <string.h>

#include "common/clock.h"
#include "common/units.h"
#include "tracer/scan/image/live.h"

#define LONGEST_PAUSE (3600 * SECOND)

static bool set_method(void *options, const char *value, struct error *error)
{
    for (enum scan_method method = SCAN_BY_STOP; method <= SCAN_BY_PRECOPY; method++) {
        if (strcmp(value, live_method_name(method)) == 0) {
            ((struct scan_options *)options)->method = method;
            return true;
        }
    }
    return FAIL(error, "'%s' is none of stop, fork and precopy", value);
}

static bool set_max_pause(void *options, const char *value, struct error *error)
{
    int64_t *pause = &((struct scan_options *)options)->max_pause;
    return units_parse_time(value, pause, error) &&
           ((*pause > 0 && *pause <= LONGEST_PAUSE) ||
            FAIL(error, "it must be more than 0, and at most 1h"));
}

const struct command_option scanning_options[] = {
    {"max-pause", 0, "TIME", "refuse a scan that pauses longer (default 250ms)",
     .set = set_max_pause},
    {"method", 0, "stop|fork|precopy", "how a scan copies memory (default: the best that fits)",
     .set = set_method},
    {"contents", 0, NULL, "have a scan store the first bytes of a few blocks",
     OPTION_FLAG(struct scan_options, contents)},
    {0},
};
