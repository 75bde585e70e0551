#include "db/analysis/diff.h"

#include <string.h>

#include "common/containers.h"
#include "db/analysis/merge.h"
#include "db/analysis/tails.h"
#include "db/read/holder_sites.h"
#include "db/read/profile_load.h"

/* The build-ids of OLD, each with whether NEW has it too. */
struct builds {
    bool one_trace;
    struct {
        const char *key;
        bool value;
    } * shared;
    bool any_by_module;
};

static void find_builds(struct builds *builds, struct profile *const ends[DIFF_ENDS])
{
    FOR_EACH (frame, ends[DIFF_OLD]->frames)
        if (frame->build_id)
            shput(builds->shared, frame->build_id, false);
    FOR_EACH (frame, ends[DIFF_NEW]->frames)
        if (frame->build_id && shgeti(builds->shared, frame->build_id) >= 0)
            shput(builds->shared, frame->build_id, true);
}

/* A rebuild moves lines and offsets, and each run moves code that is in no module. */
static enum identity identity_of(void *context, const struct frame *frame)
{
    struct builds *builds = context;
    if (builds->one_trace || (frame->build_id && shget(builds->shared, frame->build_id)))
        return IDENTITY_LINE;
    if (frame->function || frame->artificial)
        return IDENTITY_NAME;
    builds->any_by_module = true;
    return IDENTITY_MODULE;
}

static void add_side(struct diff *diff, enum diff_end end, const struct profile *profile,
                     const uint32_t *links, uint32_t *site_of_link)
{
    struct profile *change = diff->change;
    diff->total.ends[end] = FIGURES_NONE;
    diff->commands[end] = profile_intern(change, profile->summary->command);
    bool is_one_scan = arrlen(profile->scans) == 1 && !summary_is_only_scan(profile->summary);
    diff->at_ns[end] = is_one_scan ? profile->scans[0].time_ns : profile->filter.at_ns;
    FOR_EACH (site, profile->sites) {
        uint32_t link = links[site->link];
        if (!site_of_link[link]) {
            struct site fresh = {.id = arrlen(change->sites),
                                 .link = link,
                                 .unfolded_link = link,
                                 .figures = FIGURES_NONE};
            arrput(change->sites, fresh);
            arrput(diff->pairs, ((struct diff_pair){{FIGURES_NONE, FIGURES_NONE}, link}));
            site_of_link[link] = (uint32_t)arrlen(change->sites);
        }
        uint32_t index = site_of_link[link] - 1;
        struct figures figures = site->figures;
        if (change->from_blocks)
            figures.peak_bytes = figures.temporary = 0;
        figures_add(&change->sites[index].figures, &figures, end == DIFF_NEW ? 1 : -1);
        figures_add(&diff->pairs[index].ends[end], &figures, 1);
        figures_add(&diff->total.ends[end], &figures, 1);
    }
}

static void copy_caveats(struct profile *change, const struct caveat *caveats, enum diff_end end)
{
    FOR_EACH (caveat, caveats) {
        struct caveat copy = *caveat;
        copy.text = caveat->text ? xstrdup(caveat->text) : NULL;
        copy.of_old = end == DIFF_OLD;
        arrput(change->caveats, copy);
    }
}

static bool have_same_scans(const struct profile *old, const struct profile *new)
{
    bool same = old->scans && arrlen(old->scans) == arrlen(new->scans);
    for (ptrdiff_t i = 0; same && i < arrlen(old->scans); i++)
        same = old->scans[i].id == new->scans[i].id;
    return same;
}

static struct diff *subtract(struct profile *const ends[DIFF_ENDS], bool one_trace)
{
    struct profile *old = ends[DIFF_OLD], *new = ends[DIFF_NEW], *change = profile_new();
    struct diff *diff = xcalloc(1, sizeof *diff);
    diff->change = change;
    change->is_difference = true;
    change->filter = new->filter;
    change->estimated = old->estimated || new->estimated;
    change->lacks_peak = change->from_blocks = old->from_blocks || new->from_blocks;

    struct builds builds = {.one_trace = one_trace};
    find_builds(&builds, ends);
    struct merge *merge = merge_new(change);
    /* NEW goes first, so that the lines shown are those of the newer source. */
    AUTO_FREE uint32_t *new_links =
        merge_add(merge, new, (struct merge_rule){identity_of, &builds});
    AUTO_FREE uint32_t *old_links =
        merge_add(merge, old, (struct merge_rule){identity_of, &builds});
    merge_free(merge);
    shfree(builds.shared);

    AUTO_FREE uint32_t *site_of_link = xcalloc(arrlenu(change->links), sizeof *site_of_link);
    add_side(diff, DIFF_NEW, new, new_links, site_of_link);
    add_side(diff, DIFF_OLD, old, old_links, site_of_link);
    profile_add_up(change);

    copy_caveats(change, new->caveats, DIFF_NEW);
    copy_caveats(change, old->caveats, DIFF_OLD);
    copy_caveats(change, old->summary->caveats, DIFF_OLD);
    diff->is_of_one_scan = one_trace && have_same_scans(old, new);
    if (diff->is_of_one_scan)
        CAVEAT_ADD(change->caveats, CAVEAT_SAME_SCAN, .is_gap = true);
    if (builds.any_by_module)
        CAVEAT_ADD(change->caveats, CAVEAT_MATCHED_BY_MODULE);
    change->summary = new->summary;
    new->summary = NULL;
    return diff;
}

static struct profile *load_side(struct trace *trace, struct filter filter, int64_t at_ns,
                                 bool other_has_moment, struct error *error)
{
    filter.at_ns = at_ns;
    struct profile *profile = profile_load(trace, &filter, error);
    if (profile && profile->filter.holders)
        return profile;
    if (!profile || profile->from_blocks || !other_has_moment || !profile->summary->min_lifetime_ns)
        return profile;
    /* A moment cannot count the blocks that have no rows, so this side must not either. */
    filter.at_ns = profile->summary->duration_ns;
    profile_free(profile);
    return profile_load(trace, &filter, error);
}

struct diff *diff_load(struct trace *const traces[DIFF_ENDS],
                       const struct diff_side sides[DIFF_ENDS], const struct filter *filter,
                       struct error *error)
{
    int64_t old_ns = sides[DIFF_OLD].at_ns, new_ns = sides[DIFF_NEW].at_ns;
    AUTO_PROFILE struct profile *new =
        load_side(traces[DIFF_NEW], *filter, new_ns, old_ns != FILTER_END, error);
    if (!new)
        return NULL;
    struct filter same_kind = *filter;
    same_kind.kind = new->filter.kind;
    same_kind.holders = new->filter.holders;
    AUTO_PROFILE struct profile *old =
        load_side(traces[DIFF_OLD], same_kind, old_ns, new_ns != FILTER_END, error);
    if (!old)
        return NULL;
    /* OLD has nothing but a scan, so only a scan of NEW can be compared with it. */
    if (old->filter.holders && !new->filter.holders) {
        same_kind.holders = true;
        profile_free(new);
        if (!(new = load_side(traces[DIFF_NEW], same_kind, new_ns, false, error)))
            return NULL;
    }
    if (new->filter.holders)
        holder_sites_match_names(old, new);
    return subtract((struct profile *[]){[DIFF_OLD] = old, [DIFF_NEW] = new},
                    strcmp(sides[DIFF_OLD].path, sides[DIFF_NEW].path) == 0);
}

void diff_free(struct diff *diff)
{
    if (!diff)
        return;
    profile_free(diff->change);
    arrfree(diff->pairs);
    free(diff);
}

enum metric diff_metric(const struct diff *diff)
{
    static const enum metric choices[] = {METRIC_LIVE, METRIC_PEAK, METRIC_BYTES, METRIC_COUNT};
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        FOR_EACH (site, diff->change->sites)
            if (figures_get(&site->figures, choices[i]))
                return choices[i];
    return METRIC_LIVE;
}

void diff_add(struct diff_pair *sum, const struct diff_pair *part)
{
    for (enum diff_end end = 0; end < DIFF_ENDS; end++)
        figures_add(&sum->ends[end], &part->ends[end], 1);
}

struct figures diff_change(const struct diff_pair *pair)
{
    struct figures change = pair->ends[DIFF_NEW];
    figures_add(&change, &pair->ends[DIFF_OLD], -1);
    return change;
}

static int compare_changes(const void *left, const void *right, void *metric)
{
    const struct diff_pair *a = left, *b = right;
    struct figures a_change = diff_change(a), b_change = diff_change(b);
    int order = figures_compare(&a_change, &b_change, *(enum metric *)metric);
    return order ? order : (a->link > b->link) - (a->link < b->link);
}

struct group {
    uint32_t key; /* the number of its innermost frames */
    struct diff_pair sum;
    const struct diff_pair *greatest;
};

struct diff_pair *diff_sites(const struct diff *diff, int64_t frames, enum metric metric)
{
    struct tails tails = {.profile = diff->change, .frames = frames};
    struct group *groups = NULL;
    FOR_EACH (pair, diff->pairs) {
        uint32_t tail = tails_number(&tails, pair->link);
        if (hmgeti(groups, tail) < 0)
            hmputs(groups, ((struct group){.key = tail, .greatest = pair}));
        struct group *group = hmgetp(groups, tail);
        diff_add(&group->sum, pair);
        if (compare_changes(pair, group->greatest, &metric) < 0)
            group->greatest = pair;
    }
    tails_free(&tails);

    struct diff_pair *sites = NULL;
    for (ptrdiff_t i = 0; i < hmlen(groups); i++) {
        struct figures change = diff_change(&groups[i].sum);
        groups[i].sum.link = groups[i].greatest->link;
        if (!figures_are_zero(&change))
            arrput(sites, groups[i].sum);
    }
    hmfree(groups);
    if (sites)
        qsort_r(sites, arrlenu(sites), sizeof *sites, compare_changes, &metric);
    return sites;
}
