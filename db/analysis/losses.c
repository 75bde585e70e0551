#include "db/analysis/losses.h"

#include "common/containers.h"
#include "db/analysis/tails.h"

/* What groups must share to be one loss. It has no padding, since it is hashed. */
struct loss_key {
    const struct scan *scan;
    const char *type;
    uint32_t root; /* for what hangs from a loss: that one's index plus 1 */
    uint32_t tail;
    uint32_t group; /* with no stack there is only its size to go by, so it stays apart */
    uint32_t rule;
    uint32_t inferred;
    uint16_t state, cycle;
};

struct search {
    struct origins *origins;
    const struct loss_query *query;
    struct tails tails;
    struct loss *losses;
    struct {
        struct loss_key key;
        size_t value;
    } * places;
};

static uint32_t rule_of(struct search *search, const struct scan_group *group)
{
    const struct loss_query *query = search->query;
    if (!query->rules)
        return SUPPRESS_NONE;
    const struct site *site = origins_site(search->origins, group);
    uint32_t rule = site ? query->rules[site - search->origins->profile->sites] : SUPPRESS_NONE;
    return rule != SUPPRESS_NONE ? rule : suppress_type(query->suppressions, group->type);
}

/* An inferred stack is that of other blocks of the same size, which may come from elsewhere. */
static bool is_surely_suppressed(struct search *search, const struct scan_group *group)
{
    return (group->inferred ? suppress_type(search->query->suppressions, group->type)
                            : rule_of(search, group)) != SUPPRESS_NONE;
}

/* Groups come by falling size. Returns the index of the group's loss in `*list`. */
static size_t merge_into(struct search *search, struct loss **list, const struct scan *scan,
                         const struct scan_group *group, uint32_t root, uint32_t rule)
{
    const struct site *site = origins_site(search->origins, group);
    struct loss_key key = {
        .scan = scan,
        .type = group->type,
        .root = root,
        .tail = site ? tails_number(&search->tails, site->link) : 0,
        .group = site || root ? 0 : (uint32_t)(group - scan->result.groups) + 1,
        .rule = rule,
        .inferred = group->inferred,
        .state = (uint16_t)group->state,
        .cycle = group->cycle,
    };
    if (!*list || hmgeti(search->places, key) < 0) {
        struct loss loss = {.scan = scan, .site = site, .blocks = *group, .rule = rule};
        loss.blocks.count = loss.blocks.bytes = 0;
        loss.blocks.indirect_count = loss.blocks.indirect_bytes = 0;
        hmput(search->places, key, arrlenu(*list));
        arrput(*list, loss);
    }
    size_t index = hmget(search->places, key);
    (*list)[index].blocks.count += group->count;
    (*list)[index].blocks.bytes += group->bytes;
    if (!root && rule != SUPPRESS_NONE && !is_surely_suppressed(search, group))
        (*list)[index].guessed_bytes += group->bytes;
    return index;
}

static void add_indirect(struct search *search, const struct scan *scan,
                         const struct scan_group *group, uint32_t root)
{
    struct loss *loss = &search->losses[root - 1];
    uint32_t rule = loss->rule == SUPPRESS_NONE ? rule_of(search, group) : SUPPRESS_NONE;
    if (rule != SUPPRESS_NONE) {
        merge_into(search, &search->losses, scan, group, 0, rule);
        return;
    }
    merge_into(search, &loss->held, scan, group, root, loss->rule);
    loss->blocks.indirect_count += group->count;
    loss->blocks.indirect_bytes += group->bytes;
    if (loss->guessed_bytes && !is_surely_suppressed(search, group))
        loss->guessed_bytes += group->bytes;
}

static void add_scan(struct search *search, const struct scan *scan)
{
    const struct scan_group *groups = scan->result.groups;
    bool needs_site = search->origins->profile && search->origins->profile->filter.function;
    /* For each id of a group, the index of its loss plus 1. */
    AUTO_FREE uint32_t *roots = xcalloc(arrlenu(groups) + 1, sizeof *roots);
    FOR_EACH (group, groups)
        if (group->state == SCAN_LOST && (!needs_site || origins_site(search->origins, group)))
            roots[group - groups + 1] = 1 + (uint32_t)merge_into(search, &search->losses, scan,
                                                                 group, 0, rule_of(search, group));
    FOR_EACH (group, groups)
        if (group->state == SCAN_INDIRECT && search->losses && roots[group->leak])
            add_indirect(search, scan, group, roots[group->leak]);
}

static int compare_losses(const void *left, const void *right)
{
    const struct scan_group *a = &((const struct loss *)left)->blocks;
    const struct scan_group *b = &((const struct loss *)right)->blocks;
    uint64_t a_bytes = a->bytes + a->indirect_bytes, b_bytes = b->bytes + b->indirect_bytes;
    if (a_bytes != b_bytes)
        return a_bytes > b_bytes ? -1 : 1;
    return (a->stack > b->stack) - (a->stack < b->stack);
}

static void sort(struct loss *losses)
{
    if (losses)
        qsort(losses, arrlenu(losses), sizeof *losses, compare_losses);
}

struct loss *losses_find(const struct scan *scans, size_t count, struct origins *origins,
                         const struct loss_query *query)
{
    struct search search = {.origins = origins,
                            .query = query,
                            .tails = {.profile = origins->profile, .frames = query->frames}};
    for (size_t i = 0; i < count; i++)
        add_scan(&search, &scans[i]);
    tails_free(&search.tails);
    hmfree(search.places);
    sort(search.losses);
    FOR_EACH (loss, search.losses)
        sort(loss->held);
    return search.losses;
}

void losses_free(struct loss *losses)
{
    FOR_EACH (loss, losses)
        arrfree(loss->held);
    arrfree(losses);
}

void losses_add_caveats(const struct loss *losses, struct profile *profile)
{
    uint64_t guessed = 0;
    FOR_EACH (loss, losses)
        guessed += loss->guessed_bytes;
    if (guessed)
        CAVEAT_ADD(profile->caveats, CAVEAT_SUPPRESSED_BY_GUESS, .amount = (int64_t)guessed,
                   .is_gap = true);
}

void losses_add(struct loss_sum *sum, const struct loss *loss)
{
    const struct scan_group *blocks = &loss->blocks;
    sum->losses++;
    sum->all.count += blocks->count + blocks->indirect_count;
    sum->all.bytes += blocks->bytes + blocks->indirect_bytes;
    sum->indirect.count += blocks->indirect_count;
    sum->indirect.bytes += blocks->indirect_bytes;
}

struct loss_sum losses_total(const struct loss *losses)
{
    struct loss_sum sum = {0};
    FOR_EACH (loss, losses)
        if (loss->rule == SUPPRESS_NONE)
            losses_add(&sum, loss);
    return sum;
}
