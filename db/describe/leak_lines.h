/* The list of leaks, as `leaks` and the browser show it. The caller frees each text. */
#pragma once

#include "db/analysis/leaks.h"

struct leak_lines {
    const struct profile *profile;
    int verdict_width;
};

/* Makes room for the verdicts of an stb_ds array. */
struct leak_lines leak_lines_for(const struct profile *profile, const struct leak *leaks);

/* Such as "1.0 KiB in 3 blocks at 1 site". */
char *leak_lines_sum(const struct profile *profile, struct leak_sum sum);

char *leak_lines_heading(const struct leak_lines *lines);

/* The columns that come before a site's name. */
char *leak_lines_figures(const struct leak_lines *lines, struct leak_sum sum, enum verdict verdict);

/* Those of one leak, and its process if there are several. */
char *leak_lines_start(const struct leak_lines *lines, const struct leak *leak);

/* What the scans say of its blocks, or NULL if they say nothing. */
char *leak_lines_evidence(const struct leak *leak);
