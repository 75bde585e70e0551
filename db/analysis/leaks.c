#include "db/analysis/leaks.h"

#include <math.h>

#include "common/clock.h"
#include "common/containers.h"
#include "db/analysis/replacing.h"
#include "db/analysis/tails.h"
#include "db/read/blocks.h"

enum { FEW_SAMPLES = 8 };

struct suspect_key {
    const struct summary_total *total;
    uint32_t tail, rule;
};

/* A site that has live blocks. */
struct suspect {
    struct suspect_key key;
    struct leak leak;
    struct history history;
    int64_t youngest_ns;  /* a block allocated after this is too young to count */
    double bytes, blocks; /* that the query picks */
    struct grower live;   /* all its live blocks */
    int64_t live_rows;
};

struct search {
    const struct profile *profile;
    const struct leak_query *query;
    struct suspect *suspects; /* an stb_ds hash map */
    uint32_t *suspect_of_site;
    struct history *spans; /* an empty history over the time of each process */
    struct replacing *replacing;
    double live_bytes, replacing_bytes;
};

/* A leak that stops because the whole program has gone idle has not levelled off. */
static struct history start_history(const struct summary *summary,
                                    const struct summary_process *process, int64_t last_ns)
{
    int64_t end_ns = summary_process_end(summary, process);
    int64_t start_ns = process->start_ns > summary->from_ns ? process->start_ns : summary->from_ns;
    if (last_ns < end_ns && last_ns > start_ns / 2 + end_ns / 2)
        end_ns = last_ns;
    return history_new(start_ns, end_ns);
}

/*
 * A process that came and went, such as a wrapper script before its exec, did nothing but start up.
 * Against its own few milliseconds, all that it allocated would seem to grow.
 */
static bool is_fleeting(const struct summary *summary, const struct summary_process *process)
{
    double life = (double)process->end_ns - (double)process->start_ns;
    return arrlen(summary->processes) > 1 && process->end_ns >= 0 && life < (double)SECOND &&
           life < (double)summary->duration_ns / 2;
}

/* Fills `suspects` and `suspect_of_site`, and marks the sites whose blocks are part of a history.
 */
static void find_suspects(struct search *search, const struct profile *profile, bool *wanted)
{
    AUTO_FREE struct suspect_key *keys = xcalloc(arrlenu(profile->sites), sizeof *keys);
    struct tails tails = {.profile = profile, .frames = search->query->frames};
    FOR_EACH (site, profile->sites) {
        struct suspect_key key = {site->total, tails_number(&tails, site->link),
                                  search->query->rules[site - profile->sites]};
        keys[site - profile->sites] = key;
        if (!site->figures.live_count && !site->figures.live_bytes)
            continue;
        const struct summary_process *process = site->total->process;
        if (hmgeti(search->suspects, key) < 0) {
            struct suspect fresh = {
                .key = key,
                .leak = {.site = site, .first_ns = INT64_MAX, .rule = key.rule},
                .history = search->spans[process - profile->summary->processes],
                .youngest_ns = search->query->older_than_ns
                                   ? summary_process_end(profile->summary, process) -
                                         search->query->older_than_ns
                                   : INT64_MAX,
            };
            hmputs(search->suspects, fresh);
        }
        struct leak *leak = &hmgetp(search->suspects, key)->leak;
        leak->stacks++;
        if (site->figures.live_bytes > leak->site->figures.live_bytes)
            leak->site = site;
    }
    tails_free(&tails);
    for (ptrdiff_t i = 0; i < arrlen(profile->sites); i++) {
        ptrdiff_t index = hmgeti(search->suspects, keys[i]);
        wanted[i] = index >= 0;
        search->suspect_of_site[i] = (uint32_t)index;
    }
}

static struct suspect *suspect_of(const struct search *search, const struct site *site)
{
    return &search->suspects[search->suspect_of_site[site - search->profile->sites]];
}

static void add_block(void *context, const struct block *block)
{
    struct search *search = context;
    struct suspect *suspect = &search->suspects[search->suspect_of_site[block->site]];
    double bytes = (double)block->size * block->weight;
    history_add(&suspect->history, block->alloc_ns, block->free_ns, bytes);
    if (block->free_ns != BLOCK_LIVE)
        return;
    search->live_bytes += bytes;
    suspect->live_rows++;
    suspect->live.bytes += bytes;
    suspect->live.blocks += block->weight;
    suspect->live.reused_blocks +=
        replacing_was_freed(search->replacing, suspect->key.total->process->id, block->address);
    if (block->alloc_ns > suspect->youngest_ns || block->alloc_ns > search->query->until_ns ||
        (search->query->since_ns && block->alloc_ns < search->query->since_ns))
        return;
    suspect->bytes += bytes;
    suspect->blocks += block->weight;
    if (block->alloc_ns < suspect->leak.first_ns)
        suspect->leak.first_ns = block->alloc_ns;
    if (block->alloc_ns > suspect->leak.last_ns)
        suspect->leak.last_ns = block->alloc_ns;
}

static int compare_leaks(const void *left, const void *right)
{
    const struct leak *a = left, *b = right;
    if (a->verdict != b->verdict)
        return a->verdict < b->verdict ? -1 : 1;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return (a->site > b->site) - (a->site < b->site);
}

/* A block much larger than the bytes between samples is always seen, and stands only for itself. */
static bool has_few_samples(const struct suspect *suspect)
{
    return suspect->live_rows < FEW_SAMPLES &&
           suspect->live.blocks > (double)suspect->live_rows * 1.1;
}

static void judge_history(struct suspect *suspect, const struct summary *summary)
{
    struct leak *leak = &suspect->leak;
    leak->verdict = is_fleeting(summary, suspect->key.total->process) ? VERDICT_ONCE
                    : has_few_samples(suspect)                        ? VERDICT_FEW_SAMPLES
                                               : history_verdict(&suspect->history);
    suspect->live.site = leak->site;
    suspect->live.history = &suspect->history;
}

static void find_replacers(struct search *search)
{
    struct grower *growers = NULL;
    for (ptrdiff_t i = 0; i < hmlen(search->suspects); i++)
        if (search->suspects[i].leak.verdict == VERDICT_GROWING)
            arrput(growers, search->suspects[i].live);
    replacing_judge(search->replacing, growers);
    FOR_EACH (grower, growers)
        if (grower->replaces)
            suspect_of(search, grower->site)->leak.verdict = VERDICT_REPLACING;
    arrfree(growers);
}

static struct leak *list_leaks(struct search *search)
{
    struct leak *leaks = NULL;
    for (ptrdiff_t i = 0; i < hmlen(search->suspects); i++) {
        const struct suspect *suspect = &search->suspects[i];
        struct leak leak = suspect->leak;
        leak.bytes = llround(suspect->bytes);
        leak.blocks = llround(suspect->blocks);
        if (leak.verdict == VERDICT_GROWING || leak.verdict == VERDICT_LEVELLED)
            leak.growth = llround(history_growth(&suspect->history));
        if (leak.verdict == VERDICT_REPLACING && leak.rule == SUPPRESS_NONE)
            search->replacing_bytes += suspect->bytes;
        if (leak.blocks > 0)
            arrput(leaks, leak);
    }
    if (leaks)
        qsort(leaks, arrlenu(leaks), sizeof *leaks, compare_leaks);
    return leaks;
}

static void add_caveats(struct profile *profile, const struct search *search)
{
    const struct summary *summary = profile->summary;
    double missing = (double)profile->total.live_bytes - search->live_bytes;
    if (missing >= 1 && !profile->estimated)
        CAVEAT_ADD(profile->caveats, CAVEAT_LIVE_WITHOUT_ROWS, .amount = llround(missing),
                   .whole = summary->min_lifetime_ns);
    if (missing <= -1 && !profile->estimated && summary->state != TRACE_FINISHED)
        CAVEAT_ADD(profile->caveats, CAVEAT_ROWS_LAG, .amount = llround(-missing));
    if (search->replacing_bytes > 0)
        CAVEAT_ADD(profile->caveats, CAVEAT_REPLACING, .amount = llround(search->replacing_bytes));
    int64_t enough;
    if (profile->estimated && !__builtin_mul_overflow(summary->sample_bytes, FEW_SAMPLES, &enough))
        CAVEAT_ADD(profile->caveats, CAVEAT_FEW_SAMPLES, .amount = enough);
    if (search->query->older_than_ns > summary->duration_ns)
        CAVEAT_ADD(profile->caveats, CAVEAT_NONE_THAT_OLD, .amount = summary->duration_ns);
    else if (search->query->since_ns > summary->duration_ns)
        CAVEAT_ADD(profile->caveats, CAVEAT_ENDS_BEFORE_SINCE, .amount = summary->duration_ns);
    else if (summary->duration_ns < SECOND)
        CAVEAT_ADD(profile->caveats, CAVEAT_TOO_SHORT_TO_JUDGE);
}

bool leaks_find(struct profile *profile, struct trace *trace, const struct leak_query *query,
                struct leak **leaks, struct error *error)
{
    int64_t last_ns;
    *leaks = NULL;
    if (!blocks_last_allocation(trace, &last_ns, error))
        return false;
    AUTO_FREE bool *wanted = xcalloc(arrlenu(profile->sites), sizeof *wanted);
    AUTO_FREE uint32_t *suspect_of_site = xcalloc(arrlenu(profile->sites), sizeof(uint32_t));
    const struct summary *summary = profile->summary;
    AUTO_FREE struct history *spans = xcalloc(arrlenu(summary->processes), sizeof *spans);
    FOR_EACH (process, summary->processes)
        spans[process - summary->processes] = start_history(summary, process, last_ns);
    struct search search = {
        .profile = profile,
        .query = query,
        .suspect_of_site = suspect_of_site,
        .spans = spans,
        .replacing = replacing_load(profile, trace, spans, error),
    };
    if (!search.replacing)
        return false;
    find_suspects(&search, profile, wanted);

    struct block_pass pass = {.sites = wanted,
                              .detailed = replacing_has_frees(search.replacing),
                              .visit = add_block,
                              .context = &search};
    bool ok = blocks_visit(profile, trace, &pass, error);
    if (ok) {
        for (ptrdiff_t i = 0; i < hmlen(search.suspects); i++)
            judge_history(&search.suspects[i], summary);
        find_replacers(&search);
        *leaks = list_leaks(&search);
        add_caveats(profile, &search);
    }
    replacing_free(search.replacing);
    hmfree(search.suspects);
    return ok;
}

void leaks_add(struct leak_sum *sum, const struct leak *leak)
{
    sum->sites++;
    (void)__builtin_add_overflow(sum->bytes, leak->bytes, &sum->bytes);
    (void)__builtin_add_overflow(sum->blocks, leak->blocks, &sum->blocks);
    (void)__builtin_add_overflow(sum->growth, leak->growth, &sum->growth);
}

struct leak_sum leaks_total(const struct leak *leaks)
{
    struct leak_sum sum = {0};
    FOR_EACH (leak, leaks)
        if (leak->rule == SUPPRESS_NONE)
            leaks_add(&sum, leak);
    return sum;
}
