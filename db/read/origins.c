#include "db/read/origins.h"

#include "common/containers.h"

struct stack_site {
    int64_t key;
    const struct site *value;
};

struct origins origins_new(const struct profile *profile)
{
    struct origins origins = {.profile = profile};
    for (ptrdiff_t i = 0; profile && i < arrlen(profile->sites); i++)
        if (profile->sites[i].stack_id > 0)
            hmput(origins.sites, profile->sites[i].stack_id, &profile->sites[i]);
    return origins;
}

void origins_free(struct origins *origins)
{
    hmfree(origins->sites);
}

const struct site *origins_site(struct origins *origins, const struct scan_group *group)
{
    return hmget(origins->sites, (int64_t)group->stack);
}

const struct frame *origins_frame(struct origins *origins, const struct scan_group *group)
{
    const struct site *site = origins_site(origins, group);
    return site ? profile_frame(origins->profile, site->link) : NULL;
}
