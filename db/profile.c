#include "db/profile.h"

#include <inttypes.h>
#include <string.h>

#include "common/containers.h"
#include "common/units.h"
#include "db/blocks.h"
#include "db/query.h"
#include "db/stacks.h"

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
    FOR_EACH (caveat, profile->caveats)
        free(*caveat);
    arrfree(profile->caveats);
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
    if (metric == METRIC_TEMPORARY && profile->from_blocks)
        return FAIL(error, "temporary blocks are counted only for the whole recording and all "
                           "threads; drop the filter by time or thread");
    return metric != METRIC_PEAK || !profile->lacks_peak || FAIL(error, "growth has no peak");
}

enum metric profile_usual_metric(const struct profile *profile)
{
    const struct filter *filter = &profile->filter;
    if (profile->is_difference || filter->since_ns > 0 || filter->until_ns != FILTER_END ||
        filter->at_ns != FILTER_END)
        return METRIC_LIVE;
    return METRIC_PEAK;
}

/* For each link, whether the function filter passes a stack that ends there. */
static bool *links_through_function(struct profile *profile)
{
    const char *pattern = profile->filter.function;
    bool *through = xcalloc(arrlenu(profile->links), sizeof *through);
    AUTO_FREE bool *marks = xcalloc(arrlenu(profile->frames), sizeof *marks);
    if (pattern && !stacks_mark(profile, pattern, marks))
        arrput(profile->caveats, xformat("No function in the trace matches '%s'.", pattern));
    through[0] = !pattern;
    for (ptrdiff_t i = 1; i < arrlen(profile->links); i++)
        through[i] = through[profile->links[i].caller] || marks[profile->links[i].frame];
    return through;
}

static bool is_chosen(const struct profile *profile, const struct summary_total *total)
{
    return total->kind == profile->filter.kind &&
           filter_has_process(&profile->filter, profile->summary, total->process);
}

static struct figures read_figures(const struct query *row, const struct summary_total *total)
{
    struct figures figures = {query_integer(row, 4), query_integer(row, 5), query_integer(row, 6),
                              query_integer(row, 7), query_integer(row, 8), query_integer(row, 9),
                              query_integer(row, 10)};
    if (query_integer(row, 3) != total->peak_epoch)
        figures.peak_bytes = figures.live_bytes;
    return figures;
}

static bool load_sites(struct profile *profile, struct trace *trace, struct error *error)
{
    const struct summary *summary = profile->summary;
    AUTO_FREE bool *through = links_through_function(profile);
    AUTO_FREE bool *wrappers = stacks_wrappers(profile);
    AUTO_FREE bool *chosen = xcalloc(arrlenu(summary->totals), sizeof *chosen);
    AUTO_FREE uint64_t *counted = xcalloc(arrlenu(summary->totals), sizeof *counted);
    struct id_entry *totals = NULL;
    for (uint32_t i = 0; i < arrlenu(summary->totals); i++) {
        chosen[i] = is_chosen(profile, &summary->totals[i]);
        arrput(totals, ((struct id_entry){summary->totals[i].id, i}));
    }
    struct query query = query_start(
        trace,
        "SELECT id, total_id, stack_id, peak_epoch, peak_bytes, live_bytes, live_count, "
        "bytes, count, temporary, first_ns FROM site_rows ORDER BY id",
        error);
    while (query_next(&query)) {
        struct site site = {.id = query_integer(&query, 0), .stack_id = query_integer(&query, 2)};
        const struct id_entry *total = query_find_id(totals, query_integer(&query, 1));
        site.unfolded_link = stacks_find(profile, site.stack_id);
        if (!total || !site.unfolded_link) {
            QUERY_DAMAGED(&query, "the %s of site %" PRId64 " is missing",
                          total ? "stack" : "total", site.id);
        } else if (chosen[total->value]) {
            site.total = &summary->totals[total->value];
            site.figures = read_figures(&query, site.total);
            counted[total->value] += (uint64_t)site.figures.count;
            site.link = stacks_fold(profile, wrappers, site.unfolded_link);
            if (through[site.unfolded_link])
                arrput(profile->sites, site);
        }
    }
    /* Estimates are rounded one by one, so only exact figures have to agree. */
    for (size_t i = 0; i < arrlenu(totals) && !query.failed && !profile->estimated; i++)
        if (chosen[i] && counted[i] != (uint64_t)summary->totals[i].figures.count)
            QUERY_DAMAGED(&query, "a site is missing, since the sites do not add up to the total");
    arrfree(totals);
    return query_finish(&query);
}

static void add_caveats(struct profile *profile)
{
    const struct summary *summary = profile->summary;
    int64_t processes = 0;
    FOR_EACH (total, summary->totals)
        processes += total->figures.peak_bytes && is_chosen(profile, total);
    if (profile->from_blocks && summary->min_lifetime_ns)
        arrput(profile->caveats,
               xformat("These figures come from block rows, so they leave out every block that "
                       "lived under %s (--min-lifetime).",
                       units_time(summary->min_lifetime_ns).text));
    if (profile->filter.at_ns != FILTER_END && profile->filter.at_ns > summary->duration_ns)
        arrput(profile->caveats, xformat("The trace ends at %s, before the moment asked for.",
                                         units_time(summary->duration_ns).text));
    if (processes > 1)
        arrput(profile->caveats,
               xformat("Peak adds up the peaks of %s processes, each at its own moment.",
                       units_count(processes).text));
}

static bool load(struct profile *profile, struct trace *trace, struct error *error)
{
    profile->summary = summary_load(trace, error);
    if (!profile->summary || !filter_resolve(&profile->filter, profile->summary, error))
        return false;
    profile->estimated = summary_is_estimate(profile->summary, profile->filter.kind);
    profile->from_blocks = filter_needs_blocks(&profile->filter);
    if (!stacks_load(profile, trace, error) || !load_sites(profile, trace, error) ||
        (profile->from_blocks && !blocks_recount(profile, trace, error)))
        return false;
    profile_add_up(profile);
    add_caveats(profile);
    return true;
}

struct profile *profile_load(struct trace *trace, const struct filter *filter, struct error *error)
{
    struct profile *profile = profile_new();
    profile->filter = *filter;
    if (load(profile, trace, error))
        return profile;
    profile_free(profile);
    return NULL;
}
