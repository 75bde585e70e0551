/* The result of `diff`, as text or JSON, on standard output. */
#pragma once

#include "cli/formats/listing.h"
#include "cli/gate.h"
#include "db/analysis/diff.h"

struct diff_report {
    const char *operands[DIFF_ENDS];
    struct diff_side sides[DIFF_ENDS];
    const struct diff *diff;
    const struct diff *holders; /* `diff` itself, another that goes with it, or NULL */
    enum metric metric;
    struct listing listing;
    struct gate gate;
};

void diff_write(const struct diff_report *report);
