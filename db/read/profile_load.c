#include "db/read/profile_load.h"

#include <inttypes.h>
#include <string.h>

#include "common/containers.h"
#include "db/read/blocks.h"
#include "db/read/folding.h"
#include "db/read/holder_sites.h"
#include "db/read/profile_scans.h"
#include "db/read/query.h"
#include "db/read/rss.h"
#include "db/read/stacks.h"

/* For each link, whether the function filter passes a stack that ends there. */
static bool *links_through_function(struct profile *profile)
{
    const char *pattern = profile->filter.function;
    bool *through = xcalloc(arrlenu(profile->links), sizeof *through);
    AUTO_FREE bool *marks = xcalloc(arrlenu(profile->frames), sizeof *marks);
    if (!folding_mark(profile, pattern, marks))
        CAVEAT_ADD(profile->caveats, CAVEAT_NO_SUCH_FUNCTION, .text = xstrdup(pattern));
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
        .figures = {.peak_bytes = values[0],
                    .live_bytes = values[1],
                    .live_count = values[2],
                    .bytes = values[3],
                    .count = values[4],
                    .temporary = values[5],
                    .first_ns = values[6]},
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
    struct query query = query_start_batches(
        &batch, trace, "SELECT 1 FROM site_rows NOT INDEXED WHERE " BATCH(SITE_COLUMNS), error);
    while (query_next_batch(&batch, &query)) {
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

static void filter_by_function(struct profile *profile)
{
    if (!profile->filter.function)
        return;
    AUTO_FREE bool *through = links_through_function(profile);
    size_t kept = 0;
    FOR_EACH (site, profile->sites)
        if (through[site->unfolded_link])
            profile->sites[kept++] = *site;
    if (profile->sites)
        arrsetlen(profile->sites, kept);
}

static void fold_sites(struct profile *profile)
{
    AUTO_FREE enum frame_role *roles = folding_roles(profile);
    if (profile->filter.own[0] && !memchr(roles, FRAME_OWN, arrlenu(profile->frames)))
        CAVEAT_ADD(profile->caveats, CAVEAT_NO_OWN_SOURCE, .text = xstrdup(profile->filter.own[0]));
    FOR_EACH (site, profile->sites) {
        if (&arrlast(profile->sites) - site > LOOK_AHEAD)
            __builtin_prefetch(&profile->links[site[LOOK_AHEAD].unfolded_link]);
        site->link = folding_apply(profile, roles, site->unfolded_link);
    }
}

static void add_caveats(struct profile *profile)
{
    const struct summary *summary = profile->summary;
    int64_t processes = 0;
    FOR_EACH (total, summary->totals)
        processes += total->figures.peak_bytes && is_chosen(profile, total);
    if (profile->from_blocks && summary->min_lifetime_ns)
        CAVEAT_ADD(profile->caveats, CAVEAT_ROWS_LEAVE_OUT_SHORT,
                   .amount = summary->min_lifetime_ns);
    if (profile->from_blocks && profile->filter.since_ns < summary->from_ns)
        CAVEAT_ADD(profile->caveats, CAVEAT_ROWS_BEGIN_LATER, .amount = summary->from_ns);
    if (profile->filter.at_ns != FILTER_END && profile->filter.at_ns > summary->duration_ns)
        CAVEAT_ADD(profile->caveats, CAVEAT_ENDS_BEFORE_MOMENT, .amount = summary->duration_ns);
    if (processes > 1)
        CAVEAT_ADD(profile->caveats, CAVEAT_SEVERAL_PEAKS, .amount = processes);
}

static bool load_folded_sites(struct profile *profile, struct trace *trace, struct error *error)
{
    profile->summary = summary_load(trace, error);
    if (!profile->summary ||
        !filter_resolve(&profile->filter, profile->summary, trace_path(trace), error))
        return false;
    profile->estimated = summary_is_estimate(profile->summary, profile->filter.kind);
    if (!stacks_load(profile, trace, error) || !load_sites(profile, trace, error))
        return false;
    fold_sites(profile);
    return true;
}

static bool finish_from_recording(struct profile *profile, struct trace *trace, struct error *error)
{
    profile->from_blocks = filter_needs_blocks(&profile->filter);
    filter_by_function(profile);
    if (profile->from_blocks && !blocks_recount(profile, trace, error))
        return false;
    profile_add_up(profile);
    rss_add_caveats(profile);
    add_caveats(profile);
    return true;
}

static bool finish_from_scans(struct profile *profile, struct trace *trace, struct error *error)
{
    if (!profile_scans_require(profile, trace, error))
        return false;
    if (profile->filter.holders)
        holder_sites_replace(profile);
    filter_by_function(profile);
    profile_add_up(profile);
    return true;
}

static struct profile *load(struct trace *trace, const struct filter *filter, bool names_scans,
                            struct error *error)
{
    struct profile *profile = profile_new();
    profile->filter = *filter;
    if ((names_scans || filter->holders) && filter->kind == FILTER_ANY_KIND)
        profile->filter.kind = KIND_HEAP;
    bool ok = load_folded_sites(profile, trace, error);
    if (names_scans)
        profile->filter.holders = false;
    if (ok && (names_scans || profile->filter.holders ? finish_from_scans : finish_from_recording)(
                  profile, trace, error))
        return profile;
    profile_free(profile);
    return NULL;
}

struct profile *profile_load(struct trace *trace, const struct filter *filter, struct error *error)
{
    return load(trace, filter, false, error);
}

struct profile *profile_load_scanned(struct trace *trace, const struct filter *filter,
                                     struct error *error)
{
    return load(trace, filter, true, error);
}
