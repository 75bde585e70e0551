/* A trace's summary as lines of text, for the report and the browser. */
#pragma once

#include <stddef.h>

#include "db/read/rss.h"

/* Each of these adds to an stb_ds array of lines, for lines_free. */
void overview_recording(const struct summary *summary, char ***lines);
void overview_rss(const struct summary *summary, const struct filter *filter, char ***lines);
void overview_coverage(const struct summary *summary, char ***lines); /* hooks, and gaps */

/* The totals of the chosen processes, the highest peak first, for at most `most` of each kind. */
void overview_totals(const struct summary *summary, const struct filter *filter, size_t most,
                     char ***lines);

/* The two clauses of overview_rss for one process. The caller frees them. */
char *overview_rss_ends(const struct summary *summary, const struct rss_account *account);
char *overview_rss_explained(const struct summary *summary, const struct rss_account *account);

/* A line for each of the largest of the profile's scans. */
void overview_scans(const struct profile *profile, char ***lines);
