/* What a scan will cost in pause and in memory, worked out before the target is stopped. */
#pragma once

#include "tracer/linux/cgroup.h"
#include "tracer/protocol/options.h"
#include "tracer/scan/image/draft.h"

struct budget {
    uint64_t image_bytes;
    uint64_t private_bytes; /* those of them that a fork could come to duplicate */
    uint64_t huge_bytes;    /* and those that are in huge pages */
    int64_t least_pause;    /* to stop the threads and list the pages, with nothing copied */
    struct memory_room ours, targets;
    bool in_file; /* the image does not fit in memory */
};

/* Every area of the draft must have been surveyed. */
void budget_estimate(struct budget *budget, const struct image_draft *draft);

/*
 * Decides where the image goes, and opens the mirror's file if need be. Fails if it fits nowhere.
 */
bool budget_place_image(struct budget *budget, struct mirror *mirror, struct error *error);

/* The memory that is left for the analysis. */
uint64_t budget_analysis_room(const struct budget *budget);

/* Fails unless the target could write to all of its pages while a fork of it still has them. */
bool budget_allows_fork(const struct budget *budget, struct error *error);

/* A pause in which this much is copied, and one in which the target forks. */
int64_t budget_pause_to_copy(const struct budget *budget, uint64_t bytes);
int64_t budget_pause_to_fork(const struct budget *budget);
