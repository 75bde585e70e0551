/* One pass over the block rows of a profile, in about the order of allocation. */
#pragma once

#include <stddef.h>

#include "db/read/profile.h"

#define BLOCK_LIVE INT64_MAX /* as `free_ns` */

struct block {
    int64_t id, size, alloc_ns;
    int64_t free_ns; /* BLOCK_LIVE if it was not freed by the filter's `at_ns` */
    double weight;   /* how many blocks it stands for */
    uint32_t site;   /* an index in the profile's `sites` */
    /* Only in a detailed pass: */
    uint32_t free_link; /* 0 if it is live, or the stack of its free is not known */
    uint64_t address;
    int64_t tid, free_tid;
};

struct block_pass {
    const bool *sites; /* for each site of the profile, whether it is wanted; NULL for all */
    bool detailed;
    void (*visit)(void *context, const struct block *block);
    void *context;
    /* Optional, for speed: an array that `visit` indexes by site, and the size of an element. */
    const void *site_data;
    size_t site_size;
};

/* Visits each block that passes the profile's filter, with progress, and can be cancelled. */
bool blocks_visit(const struct profile *profile, struct trace *trace, const struct block_pass *pass,
                  struct error *error);

/* Replaces the figures of each site with those of its block rows that pass the filter. */
bool blocks_recount(struct profile *profile, struct trace *trace, struct error *error);

/* When the last block that has a row was allocated, or 0 if none has. */
bool blocks_last_allocation(struct trace *trace, int64_t *ns, struct error *error);

/* Sets `apis[i]` to the allocator function that site i called, as a string of the profile's. */
bool blocks_load_apis(struct profile *profile, struct trace *trace, const char **apis,
                      struct error *error);

/* The free of a block whose allocation was not seen. */
struct unmatched_free {
    int64_t process_id, time_ns;
    uint64_t address;
    uint32_t link; /* 0 if its stack is not known */
};

/* Visits those of the profile's kind, in all processes. */
bool blocks_visit_unmatched(const struct profile *profile, struct trace *trace,
                            void (*visit)(void *context, const struct unmatched_free *free),
                            void *context, struct error *error);
