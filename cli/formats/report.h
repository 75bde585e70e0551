/* The report, as text and as JSON, on standard output. */
#pragma once

#include "db/analysis/calltree.h"

struct report {
    const char *path;
    struct calltree *tree; /* bottom-up for a list of sites */
    bool as_tree;
    size_t top;       /* the most sites to list */
    double threshold; /* the least share of a node of the tree that is shown */
};

void report_write_text(const struct report *report);
void report_write_json(const struct report *report);

/* The screen of each of the largest of the profile's scans, with which the text ends. */
void report_write_scans(const struct profile *profile);

/* A node of the tree, or else the siblings that are under the threshold, taken together. */
struct report_row {
    struct call_node *node; /* NULL for the latter */
    size_t omitted;
    struct figures figures;
    size_t level;     /* 0 at the top */
    bool first, last; /* of the rows with this parent */
};

/* Visits the tree's rows in preorder. With `fold`, start-up frames are left out. */
void report_walk(const struct report *report, bool fold,
                 void (*visit)(void *context, const struct report_row *row), void *context);
