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

/* The pieces that the list of sites shares with that of holders. A row ends before its name. */
void diff_print_headings(const struct diff *diff, enum metric metric, const char *rows,
                         const char *heading);
void diff_print_row(const struct diff *diff, const struct diff_pair *pair, enum metric metric);
void diff_put_pair(struct json *json, const struct profile *change, const struct diff_pair *pair);
