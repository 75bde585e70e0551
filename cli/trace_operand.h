/* A reader's FILE: a trace, a folder of `watch`, or NULL for the newest trace here. */
#pragma once

#include "db/analysis/diff.h"

/*
 * Opens it, and turns the times of `filter` that count back into times since the start. In a
 * folder, the filter's process and moment choose the file. Returns NULL on failure.
 */
struct trace *trace_operand_open(const char *operand, struct filter *filter, struct error *error);

/* The same for one side of a difference, which then has the file's own path and a plain moment. */
struct trace *trace_operand_open_side(struct diff_side *side, const struct filter *filter,
                                      struct error *error);

/*
 * A gate reads one file of a folder. Adds a gap to `profile`, which is of the file at `path`, if
 * its filter chooses processes in other files too. One that had ended when another of its name
 * began does not count.
 */
void trace_operand_add_unjudged(const char *operand, const char *path, struct profile *profile);
