/* What all views show: one profile under one filter, and the selections in it. No curses here. */
#pragma once

#include "db/analysis/diff.h"
#include "db/analysis/growth.h"
#include "tui/selection.h"

#define NO_MARK INT64_MIN

enum { SELECTION_TREE, SELECTION_SITES, SELECTIONS };

struct model {
    struct trace *traces[DIFF_ENDS]; /* borrowed; OLD is NULL unless two are compared */
    const struct diff_side *sides;   /* borrowed; NULL likewise */
    struct filter filter;            /* as asked for, so not resolved */
    struct profile *profile;         /* NULL until the first load */
    struct growth_mark *mark;        /* NULL if there is none */
    uint64_t generation;             /* rises with each new profile */
    bool has_scans;
    enum metric metric;
    bool metric_is_users; /* or else it suits the filter */
    struct selection selections[SELECTIONS];
    char **strings; /* private */
};

void model_free(struct model *model);

/* A copy for use in a filter, which lasts as long as the model. */
const char *model_keep(struct model *model, const char *text);

/*
 * Reads the trace again under this filter, as growth since `mark_ns`: a time, FILTER_END for now,
 * or NO_MARK. Selections stay if it chooses the same blocks. After a failure nothing has changed.
 */
bool model_load(struct model *model, const struct filter *filter, int64_t mark_ns,
                struct error *error);

/* The time of the mark, or NO_MARK. */
int64_t model_mark_time(const struct model *model);

/* Whether loading again may show something new. */
bool model_is_live(const struct model *model);

/* Lets a recorder go on; see trace_release. */
void model_release(struct model *model);
