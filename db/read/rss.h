/* Sets what the kernel says that a process holds beside what the trace says. */
#pragma once

#include "db/read/profile.h"

struct rss_account {
    const struct summary_process *process;
    int64_t growth;           /* of RSS, from the first reading to the last */
    int64_t explained;        /* of the last reading, by live blocks */
    int64_t explained_growth; /* the same of the growth */
    int64_t unexplained;      /* growth that the blocks cannot have caused, or 0 */
    enum caveat_kind cause;   /* the likely one, if there is such growth */
};

/* An stb_ds array of the chosen processes whose RSS is known, the largest first. The caller frees
 * it. */
struct rss_account *rss_accounts(const struct summary *summary, const struct filter *filter);

/* Adds a caveat for each of the few largest processes with unexplained growth. */
void rss_add_caveats(struct profile *profile);
