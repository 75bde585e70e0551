/*
 * The list of lost blocks, as `leaks --lost` and the browser show it. The caller frees each text.
 */
#pragma once

#include "db/analysis/losses.h"

/* Such as "Lost (heap): 5.0 KiB in 20 blocks, of which 3.0 KiB in 10 blocks hang from others". */
char *loss_lines_total(const struct profile *profile, struct loss_sum total);

char *loss_lines_heading(void);

/* The columns that come before a loss's name. */
char *loss_lines_figures(struct loss_sum sum);

/* Those of one loss, and its site, or what its blocks are if they have no stack. */
char *loss_lines_first(const struct profile *profile, const struct loss *loss);

/* An stb_ds array for lines_free: its blocks, and the `most` largest parts that hang from them. */
char **loss_lines_details(const struct profile *profile, const struct loss *loss, size_t most);
