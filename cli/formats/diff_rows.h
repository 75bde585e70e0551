/* The rows of a difference, which the list of sites shares with that of holders. */
#pragma once

#include "common/json.h"
#include "db/analysis/diff.h"

extern const char *const diff_end_names[DIFF_ENDS];

void diff_print_headings(const struct diff *diff, enum metric metric, const char *rows,
                         const char *heading);

/* The change, and then the figure at each end. */
void diff_print_figures(const struct diff *diff, const struct diff_pair *pair, enum metric metric);

/* Prints a row up to its name. */
void diff_print_row(const struct diff *diff, const struct diff_pair *pair, enum metric metric);

void diff_put_pair(struct json *json, const struct profile *change, const struct diff_pair *pair);
