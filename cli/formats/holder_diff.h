/* The part of `diff` that says which holders grew or shrank between two scans. */
#pragma once

#include "cli/formats/listing.h"
#include "db/analysis/diff.h"

/* `diff` is one of holders. Prints an outline, with a row for each of the largest changes. */
void holder_diff_print(const struct diff *diff, enum metric metric, const struct listing *listing);

/* "holders": each one that changed, parents first. */
void holder_diff_put(struct json *json, const struct diff *diff, enum metric metric);
