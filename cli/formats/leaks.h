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

/* Begins the JSON object with what it has in common with that of --lost. `bytes` were found. */
void leaks_begin_json(struct json *json, const struct leaks_report *report, int64_t bytes);
