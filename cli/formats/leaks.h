/* The result of `leaks`, as text or JSON, on standard output. */
#pragma once

#include "cli/formats/listing.h"
#include "cli/gate.h"
#include "db/analysis/leaks.h"

struct leaks_report {
    const char *path;
    const struct profile *profile;
    struct leak_query query;
    struct leak *leaks; /* an stb_ds array, suppressed ones included */
    struct suppressions suppressions;
    struct gate gate;
    struct listing listing;
};

void leaks_write(const struct leaks_report *report);
