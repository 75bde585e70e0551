#include "db/analysis/growth.h"

#include "common/containers.h"
#include "db/read/folding.h"
#include "db/read/stacks.h"

struct growth_mark *growth_mark(const struct profile *profile)
{
    struct growth_mark *mark = xcalloc(1, sizeof *mark);
    int64_t at = profile->filter.at_ns;
    mark->time_ns = at == FILTER_END ? profile->summary->duration_ns : at;
    mark->from_blocks = profile->from_blocks;
    FOR_EACH (site, profile->sites)
        arrput(mark->sites, *site);
    return mark;
}

void growth_mark_free(struct growth_mark *mark)
{
    if (mark)
        arrfree(mark->sites);
    free(mark);
}

void growth_subtract(struct profile *profile, const struct growth_mark *mark)
{
    AUTO_FREE enum frame_role *roles = folding_roles(profile);
    struct site *merged = NULL, *now = profile->sites;
    ptrdiff_t next = 0;
    FOR_EACH (then, mark->sites) {
        while (next < arrlen(now) && now[next].id < then->id)
            arrput(merged, now[next++]);
        struct site site = {.id = then->id, .stack_id = then->stack_id, .figures = FIGURES_NONE};
        if (next < arrlen(now) && now[next].id == then->id) {
            site = now[next++];
        } else {
            /* The profile is of a moment before the site's first block. */
            site.unfolded_link = stacks_find(profile, site.stack_id);
            site.link = folding_apply(profile, roles, site.unfolded_link);
        }
        figures_add(&site.figures, &then->figures, -1);
        if (site.link)
            arrput(merged, site);
    }
    while (next < arrlen(now))
        arrput(merged, now[next++]);
    arrfree(profile->sites);
    profile->sites = merged;
    profile->is_difference = profile->lacks_peak = true;
    if (profile->from_blocks != mark->from_blocks && profile->summary->min_lifetime_ns)
        CAVEAT_ADD(profile->caveats, CAVEAT_GROWTH_INEXACT);
    profile->from_blocks |= mark->from_blocks;
    FOR_EACH (site, profile->sites) {
        site->figures.peak_bytes = 0;
        site->figures.temporary *= !profile->from_blocks;
    }
    profile_add_up(profile);
}
