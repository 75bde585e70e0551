/* Where the blocks of a scan were allocated: the sites of a profile, by their stacks. */
#pragma once

#include "db/read/profile.h"
#include "db/scan.h"

struct origins {
    const struct profile *profile;
    struct stack_site *sites; /* private */
};

/* `profile` may be NULL, and then no block has an origin. */
struct origins origins_new(const struct profile *profile);

void origins_free(struct origins *origins);
#define AUTO_ORIGINS __attribute__((cleanup(origins_free)))

/* NULL if the group has no stack, or the profile's filter has dropped its site. */
const struct site *origins_site(struct origins *origins, const struct scan_group *group);

/* The same site's folded frame. */
const struct frame *origins_frame(struct origins *origins, const struct scan_group *group);
