#include "db/read/profile.h"

#include <inttypes.h>
#include <string.h>

#include "common/containers.h"
#include "common/lines.h"
#include "common/units.h"
#include "db/read/batch.h"
#include "db/read/blocks.h"
#include "db/read/stacks.h"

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
    lines_free(profile->caveats);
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
    return metric != METRIC_PEAK || !profile->lacks_peak ||
           FAIL(error, "a difference between moments has no peak; choose another figure");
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
    if (!stacks_mark(profile, pattern, marks))
        arrput(profile->caveats, xformat("No function in the trace matches '%s'.", pattern));
    for (ptrdiff_t i = 1; i < arrlen(profile->links); i++)
        through[i] = through[profile->links[i].caller] || marks[profile->links[i].frame];
    return through;
}

static bool is_chosen(const struct profile *profile, const struct summary_total *total)
{
    return total->kind == profile->filter.kind &&
           filter_has_process(&profile->filter, profile->summary, total->process);
}

enum { SITE_ID, SITE_TOTAL, SITE_STACK, SITE_EPOCH, SITE_FIGURES };
#define SITE_COLUMNS                                                                               \
    "id, total_id, stack_id, peak_epoch, peak_bytes, live_bytes, live_count, bytes, count, "       \
    "temporary, first_ns"

struct site_loader {
    struct profile *profile;
    struct id_entry *totals; /* each with whether the filter chooses it */
    uint64_t *counted;       /* the blocks of each total's sites */
};

static void read_site(const struct site_loader *loader, const int64_t *row, struct query *query)
{
    struct profile *profile = loader->profile;
    const int64_t *values = row + SITE_FIGURES;
    const struct id_entry *total = query_find_id(loader->totals, row[SITE_TOTAL]);
    struct site site = {
        .id = row[SITE_ID],
        .stack_id = row[SITE_STACK],
        .unfolded_link = stacks_find(profile, row[SITE_STACK]),
        .figures = {values[0], values[1], values[2], values[3], values[4], values[5], values[6]},
    };
    if (!total || !site.unfolded_link) {
        QUERY_DAMAGED(query, "the %s of site %" PRId64 " is missing", total ? "stack" : "total",
                      site.id);
    } else if (total->value) {
        site.total = &profile->summary->totals[total - loader->totals];
        if (row[SITE_EPOCH] != site.total->peak_epoch)
            site.figures.peak_bytes = site.figures.live_bytes;
        loader->counted[total - loader->totals] += (uint64_t)site.figures.count;
        arrput(profile->sites, site);
    }
}

static bool load_sites(struct profile *profile, struct trace *trace, struct error *error)
{
    const struct summary_total *totals = profile->summary->totals;
    AUTO_FREE uint64_t *counted = xcalloc(arrlenu(totals), sizeof *counted);
    struct site_loader loader = {.profile = profile, .counted = counted};
    FOR_EACH (total, totals)
        arrput(loader.totals, ((struct id_entry){total->id, is_chosen(profile, total)}));
    struct batch batch;
    struct query query = batch_start(
        &batch, trace, "SELECT 1 FROM site_rows NOT INDEXED WHERE " BATCH(SITE_COLUMNS), error);
    while (batch_next(&batch, &query)) {
        for (size_t i = 0; i < batch.count; i++)
            query_expect_id(profile->stack_links, batch.rows[i][SITE_STACK]);
        for (size_t i = 0; i < batch.count && !query.failed; i++)
            read_site(&loader, batch.rows[i], &query);
    }
    /* Estimates are rounded one by one, so only exact figures have to agree. */
    for (size_t i = 0; i < arrlenu(loader.totals) && !query.failed && !profile->estimated; i++)
        if (loader.totals[i].value && counted[i] != (uint64_t)totals[i].figures.count)
            QUERY_DAMAGED(&query, "a site is missing, since the sites do not add up to the total");
    arrfree(loader.totals);
    return query_finish(&query);
}

/* Drops the sites that the function filter stops, and folds the wrappers of the rest. */
static void fold_sites(struct profile *profile)
{
    AUTO_FREE bool *through = profile->filter.function ? links_through_function(profile) : NULL;
    AUTO_FREE bool *wrappers = stacks_wrappers(profile);
    size_t kept = 0;
    FOR_EACH (site, profile->sites) {
        if (&arrlast(profile->sites) - site > LOOK_AHEAD)
            __builtin_prefetch(&profile->links[site[LOOK_AHEAD].unfolded_link]);
        site->link = stacks_fold(profile, wrappers, site->unfolded_link);
        if (!through || through[site->unfolded_link])
            profile->sites[kept++] = *site;
    }
    if (profile->sites)
        arrsetlen(profile->sites, kept);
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
    if (!profile->summary ||
        !filter_resolve(&profile->filter, profile->summary, trace_path(trace), error))
        return false;
    profile->estimated = summary_is_estimate(profile->summary, profile->filter.kind);
    profile->from_blocks = filter_needs_blocks(&profile->filter);
    if (!stacks_load(profile, trace, error) || !load_sites(profile, trace, error))
        return false;
    fold_sites(profile);
    if (profile->from_blocks && !blocks_recount(profile, trace, error))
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
