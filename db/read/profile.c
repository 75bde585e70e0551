#include "db/read/profile.h"

#include <string.h>

#include "common/containers.h"
#include "db/read/scans.h"

struct interned {
    char *key;
    bool value;
};

const char *profile_intern(struct profile *profile, const char *text)
{
    if (!text)
        return NULL;
    ptrdiff_t index = shputi(profile->strings, text, true);
    return profile->strings[index].key;
}

struct profile *profile_new(void)
{
    struct profile *profile = xcalloc(1, sizeof *profile);
    sh_new_arena(profile->strings);
    const char *name = profile_intern(profile, "[all]");
    arrput(profile->frames, ((struct frame){.name = name, .short_name = name, .artificial = true}));
    arrput(profile->links, ((struct link){0, 0}));
    profile->filter = FILTER_ALL;
    profile->filter.kind = KIND_HEAP;
    profile->total = FIGURES_NONE;
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    summary_free(profile->summary);
    summary_free_caveats(profile->caveats);
    scans_free_at(&profile->scans);
    arrfree(profile->frames);
    arrfree(profile->links);
    arrfree(profile->sites);
    arrfree(profile->stack_links);
    shfree(profile->strings);
    free(profile);
}

void profile_free_at(struct profile **profile)
{
    profile_free(*profile);
}

void profile_add_up(struct profile *profile)
{
    size_t kept = 0;
    profile->total = FIGURES_NONE;
    memset(profile->gross, 0, sizeof profile->gross);
    FOR_EACH (site, profile->sites) {
        if (figures_are_zero(&site->figures))
            continue;
        figures_add(&profile->total, &site->figures, 1);
        for (enum metric metric = 0; metric < METRICS; metric++)
            profile->gross[metric] += figures_weight(&site->figures, metric);
        profile->sites[kept++] = *site;
    }
    if (profile->sites)
        arrsetlen(profile->sites, kept);
}

double profile_share(const struct profile *profile, const struct figures *figures,
                     enum metric metric)
{
    uint64_t part = figures_weight(figures, metric), whole = profile->gross[metric];
    return part < whole ? (double)part / (double)whole : part > 0;
}

bool profile_has_metric(const struct profile *profile, enum metric metric, struct error *error)
{
    if (profile->filter.holders)
        return metric == METRIC_LIVE || metric == METRIC_BYTES || metric == METRIC_COUNT ||
               FAIL(error, "a scan has only the blocks that are in use; go by live or count");
    if (metric == METRIC_TEMPORARY && profile->from_blocks)
        return FAIL(error, "temporary blocks are counted only for the whole recording and all "
                           "threads; drop the filter by time or thread");
    return metric != METRIC_PEAK || !profile->lacks_peak ||
           FAIL(error, "a difference between moments has no peak; choose another figure");
}

bool profile_shows_metric(const struct profile *profile, enum metric metric)
{
    return profile_has_metric(profile, metric, &(struct error){0}) &&
           !(profile->filter.holders && metric == METRIC_BYTES);
}

enum metric profile_usual_metric(const struct profile *profile)
{
    const struct filter *filter = &profile->filter;
    if (profile->is_difference || filter->holders || filter->since_ns > 0 ||
        filter->until_ns != FILTER_END || filter->at_ns != FILTER_END)
        return METRIC_LIVE;
    return METRIC_PEAK;
}
