/* The result of `leaks`, as text or JSON, on standard output. */
#pragma once

#include "cli/formats/listing.h"
#include "db/analysis/leaks.h"

struct leaks_report {
    const char *path;
    const struct profile *profile;
    struct leak_query query;
    struct leak *leaks; /* an stb_ds array, suppressed ones included */
    char **patterns;    /* another: one for each rule */
    int64_t limit;      /* of --fail-over, or negative */
    struct listing listing;
};

struct leaks_sum {
    int64_t sites, bytes, blocks, growth;
};

/* Of the leaks that are not suppressed. */
struct leaks_sum leaks_total(const struct leaks_report *report);

void leaks_write(const struct leaks_report *report);
