/* The live bytes of a profile at many moments, from one pass over its blocks. */
#pragma once

#include "db/read/profile.h"

struct snapshot {
    int64_t time_ns;
    /* The rest is the result. */
    double bytes;
    double *site_bytes; /* for each site; the caller gives zeroed room, or NULL to go without */
};

/* `snapshots` is an stb_ds array, by rising time. */
bool snapshots_take(const struct profile *profile, struct trace *trace, struct snapshot *snapshots,
                    struct error *error);
