/* Makes one stack of those that read the same, within a profile or across several. */
#pragma once

#include "db/read/profile.h"

/* What two frames must share to be one. */
enum identity {
    IDENTITY_LINE,   /* name, file and line; with no name, the build and the offset */
    IDENTITY_NAME,   /* the name alone */
    IDENTITY_MODULE, /* for a frame with no function: the file name of its module */
};

struct merge_rule {
    enum identity (*identity)(void *context, const struct frame *frame);
    void *context;
};

/* Stacks will be added to `into`, from profile_new, which stays the caller's. */
struct merge *merge_new(struct profile *into);
void merge_free(struct merge *merge);

/*
 * Adds the folded stacks of the sites of `from`. Returns the merged link for each link that they
 * use, which the caller frees. A merged frame has the place that the first profile to use it gave
 * it, and no line if that profile gave it several.
 */
uint32_t *merge_add(struct merge *merge, const struct profile *from, struct merge_rule rule);

/* The whole job for one profile and one identity. Sets `*links` as merge_add does. */
struct profile *merge_alone(const struct profile *from, enum identity identity, uint32_t **links);
