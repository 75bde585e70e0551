/* The browser, as cli/ sees it. */
#pragma once

#include "db/analysis/calltree.h"
#include "db/analysis/diff.h"

struct browser_options {
    struct trace *traces[DIFF_ENDS]; /* OLD is NULL unless two are compared */
    const struct diff_side *sides;   /* NULL likewise */
    struct filter filter;
    enum metric metric; /* METRICS for the one that suits the filter */
    enum direction direction;
    bool ascii;
};

/* Returns when the user quits, or on a failure to start. Either way the terminal is as it was. */
bool browser_run(const struct browser_options *options, struct error *error);
