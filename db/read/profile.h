/*
 * The sites that a filter lets through, with their stacks and figures, in memory. Its size follows
 * the number of stacks, never of blocks. Arrays are stb_ds arrays. To walk a stack outwards:
 *
 *     for (uint32_t link = site->link; link; link = profile->links[link].caller)
 *         use(profile_frame(profile, link));
 *
 * A difference is a profile too, with signed figures: make it with profile_new, fill `frames`,
 * `links` and `sites`, and call profile_add_up. Call trees and the browser take it like any other.
 */
#pragma once

#include "db/read/filter.h"
#include "db/scan.h"

/*
 * How many elements ahead to prefetch, in a pass over sites or links that leads to a random place.
 */
enum { LOOK_AHEAD = 16 };

/* Strings come from profile_intern, so equal ones in a profile are equal pointers. */
struct frame {
    const char *function, *file, *module, *build_id; /* NULL if unknown */
    const char *name;        /* never NULL: the function, or else such as "libc.so.6+0x2724a" */
    const char *short_name;  /* `name` without parameters and template arguments */
    const char *stable_name; /* only of a holder: what it is matched by in another scan */
    uint64_t offset;         /* of the return address in the module */
    int line;                /* 0 if unknown */
    bool inlined;            /* into the next frame outwards, which has the same offset */
    bool is_loss;            /* no holder but lost blocks, and then `stable_name` is their type */
    bool python;             /* a line of Python; its module is the interpreter, and its offset 0 */
    bool artificial;         /* no code: such as "[cut at --depth]", above a stack that was cut */
};

/* One frame of a stack. Stacks share their outer links, and a caller has a smaller index. */
struct link {
    uint32_t caller; /* 0 for the outermost */
    uint32_t frame;
};

/* One row of the `sites` view. After folding, and across processes, sites may share a link. */
struct site {
    int64_t id, stack_id;
    const struct summary_total
        *total;             /* its process and kind; NULL in a difference, and for holders */
    uint32_t link;          /* the innermost frame that is no wrapper; never 0 */
    uint32_t unfolded_link; /* the allocator's caller */
    struct figures figures;
};

struct profile {
    struct summary *summary;
    struct filter filter; /* resolved; it borrows the strings of the one given */
    struct frame *frames; /* also those that no site uses */
    struct link *links;   /* the same; links[0] is a placeholder */
    struct site *sites;   /* by rising id */
    struct figures total;
    uint64_t gross[METRICS]; /* the sum of the sites' weights, in which signs do not cancel */
    bool estimated;          /* by sampling; show the figures with a ~ */
    bool from_blocks;        /* added up from block rows, so `temporary` is unknown, and 0 */
    bool is_difference;
    bool lacks_peak;        /* `peak_bytes` means nothing here, and is 0 */
    struct caveat *caveats; /* what this filter makes inexact, beyond the summary's */
    struct scan *scans;     /* with their details, the largest first; see profile_scans.h */

    struct id_entry *stack_links; /* private */
    struct interned *strings;     /* private */
};

void profile_free(struct profile *profile);

void profile_free_at(struct profile **profile);
#define AUTO_PROFILE __attribute__((cleanup(profile_free_at)))

/* One with no summary and no sites, and only the placeholder link and its frame. */
struct profile *profile_new(void);

/* The profile's own copy of `text`; NULL for NULL. */
const char *profile_intern(struct profile *profile, const char *text);

/* Drops the sites whose figures are all zero, and sets `total` and `gross` from the rest. */
void profile_add_up(struct profile *profile);

/* How much of the whole these figures are, from 0 to 1. */
double profile_share(const struct profile *profile, const struct figures *figures,
                     enum metric metric);

/* Fails, and says why, if the profile cannot know this figure. */
bool profile_has_metric(const struct profile *profile, enum metric metric, struct error *error);

/* Whether the figure deserves a column. For holders, bytes are the same as live bytes. */
bool profile_shows_metric(const struct profile *profile, enum metric metric);

/* The metric to go by unless the user names one: live if the filter picks a time, or else peak. */
enum metric profile_usual_metric(const struct profile *profile);

static inline const struct frame *profile_frame(const struct profile *profile, uint32_t link)
{
    return &profile->frames[profile->links[link].frame];
}
