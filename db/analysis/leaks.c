#include "db/analysis/leaks.h"

#include <math.h>

#include "common/clock.h"
#include "common/containers.h"
#include "db/analysis/carried.h"
#include "db/analysis/replacing.h"
#include "db/analysis/tails.h"
#include "db/read/blocks.h"
#include "db/read/profile_scans.h"
#include "db/read/scans.h"

enum { FEW_SAMPLES = 8 };

/* How much of a site's gain its holders must have grown by, for it to replace, or to grow. */
static const double most_for_replacing = 0.15, least_for_growing = 0.5;

struct suspect_key {
    const struct summary_total *total;
    uint32_t tail, rule;
};

/* A site that has live blocks. */
struct suspect {
    struct suspect_key key;
    struct leak leak;
    struct history history;
    struct carried *carried; /* owned; NULL unless its process is older than the file */
    double growth;           /* bytes a second */
    int64_t youngest_ns;     /* a block allocated after this is too young to count */
    double bytes, blocks;    /* that the query picks */
    struct grower live;      /* all its live blocks */
    int64_t live_rows;
    struct scan_subject scanned;
};

struct search {
    const struct profile *profile;
    const struct leak_query *query;
    struct suspect *suspects; /* an stb_ds hash map */
    uint32_t *suspect_of_site;
    struct history *spans;   /* an empty history over the time of each process */
    struct scan_pair *scans; /* of each process */
    struct replacing *replacing;
    double live_bytes, replacing_bytes;
    bool is_compared; /* some site has been judged by two scans */
    bool is_too_soon; /* for the verdict of some site that is listed */
};

static struct history start_history(const struct summary *summary,
                                    const struct summary_process *process, int64_t last_ns)
{
    int64_t start_ns = process->start_ns > summary->from_ns ? process->start_ns : summary->from_ns;
    return history_until_idle(start_ns, summary_process_end(summary, process), last_ns);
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

/*
 * Fills `suspects` and `suspect_of_site`, and marks the sites whose blocks are part of a history.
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

static void start_carried(struct search *search, const bool *wanted, int64_t last_ns)
{
    const struct profile *profile = search->profile;
    AUTO_FREE struct figures *sums = xcalloc(hmlenu(search->suspects), sizeof *sums);
    for (ptrdiff_t i = 0; i < hmlen(search->suspects); i++)
        sums[i] = FIGURES_NONE;
    for (ptrdiff_t i = 0; i < arrlen(profile->sites); i++)
        if (wanted[i])
            figures_add(&sums[search->suspect_of_site[i]], &profile->sites[i].figures, 1);
    for (ptrdiff_t i = 0; i < hmlen(search->suspects); i++) {
        struct suspect *suspect = &search->suspects[i];
        const struct summary_process *process = suspect->key.total->process;
        if (process->start_ns >= profile->summary->from_ns)
            continue;
        suspect->carried = xcalloc(1, sizeof *suspect->carried);
        *suspect->carried = carried_new(profile, process, &sums[i], last_ns);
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
    if (suspect->carried)
        carried_add(suspect->carried, block);
    if (block->free_ns != BLOCK_LIVE)
        return;
    search->live_bytes += bytes;
    const struct summary_process *process = suspect->key.total->process;
    struct scan_pair scans = search->scans[process - search->profile->summary->processes];
    if (scans.earlier && block->alloc_ns >= scans.earlier->time_ns &&
        block->alloc_ns <= scans.later->time_ns)
        suspect->scanned.gained_bytes += bytes;
    suspect->live_rows++;
    suspect->live.bytes += bytes;
    suspect->live.blocks += block->weight;
    if (block->alloc_ns >= search->profile->summary->from_ns) {
        suspect->live.new_blocks += block->weight;
        suspect->live.reused_blocks +=
            replacing_was_freed(search->replacing, process->id, block->address);
    }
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
    suspect->growth = history_growth(&suspect->history);
    leak->verdict = suspect->carried
                        ? carried_verdict(suspect->carried, &suspect->history, &suspect->growth)
                        : history_verdict(&suspect->history);
    if (is_fleeting(summary, suspect->key.total->process))
        leak->verdict = VERDICT_ONCE;
    else if (has_few_samples(suspect))
        leak->verdict = VERDICT_FEW_SAMPLES;
    suspect->live.site = leak->site;
    suspect->live.history = &suspect->history;
    suspect->live.turns_over =
        history_turns_over(suspect->carried ? &suspect->carried->wide : &suspect->history);
}

static void find_replacers(struct search *search)
{
    struct grower *growers = NULL;
    for (ptrdiff_t i = 0; i < hmlen(search->suspects); i++)
        if (search->suspects[i].leak.verdict == VERDICT_GROWING)
            arrput(growers, search->suspects[i].live);
    replacing_judge(search->replacing, growers);
    FOR_EACH (grower, growers)
        if (grower->replaces || grower->is_in_doubt)
            suspect_of(search, grower->site)->leak.verdict =
                grower->replaces ? VERDICT_REPLACING : VERDICT_TOO_SOON;
    arrfree(growers);
}

/* Sets each process's pair. `all` are the trace's scans, oldest first. */
static bool pair_scans(struct search *search, struct trace *trace, struct scan *all,
                       struct error *error)
{
    const struct profile *profile = search->profile;
    FOR_EACH (scan, profile->scans)
        search->scans[profile_scans_process(profile, scan) - profile->summary->processes].later =
            scan;
    FOR_EACH (scan, all) {
        const struct summary_process *process =
            summary_find_process(profile->summary, scan->process_id);
        struct scan_pair *pair =
            process ? &search->scans[process - profile->summary->processes] : NULL;
        if (!pair || !pair->later || pair->earlier || scan->id == pair->later->id ||
            !scan->result.complete || !pair->later->result.complete)
            continue;
        if (!scans_load_details(trace, scan, error))
            return false;
        pair->earlier = scan;
    }
    return true;
}

/* An stb_ds hash map. */
struct suspect_of_stack {
    struct stack_in_process {
        int64_t process_id, stack_id;
    } key;
    struct suspect *value;
};

struct scanned_process {
    struct suspect_of_stack *suspects;
    int64_t id;
};

static struct scan_subject *find_subject(void *context, const struct scan_group *group)
{
    struct scanned_process *process = context;
    struct stack_in_process key = {process->id, group->stack};
    struct suspect *suspect = hmget(process->suspects, key);
    return suspect ? &suspect->scanned : NULL;
}

static void gather_evidence(struct search *search, const bool *wanted)
{
    const struct profile *profile = search->profile;
    struct scanned_process process = {0};
    for (ptrdiff_t i = 0; profile->scans && i < arrlen(profile->sites); i++) {
        const struct site *site = &profile->sites[i];
        struct stack_in_process key = {site->total->process->id, site->stack_id};
        if (wanted[i] && site->figures.live_count && profile->filter.kind != KIND_MMAP)
            hmput(process.suspects, key, suspect_of(search, site));
    }
    for (ptrdiff_t i = 0; i < arrlen(profile->summary->processes); i++) {
        process.id = profile->summary->processes[i].id;
        if (search->scans[i].later)
            scan_evidence_gather(search->scans[i], find_subject, &process);
    }
    hmfree(process.suspects);
}

/*
 * Two scans measure what a history can only suggest. They cannot tell when the growth between them
 * took place, so a site that has levelled off or was allocated once keeps that verdict unless it
 * loses blocks.
 */
static enum verdict verdict_by_scans(const struct suspect *suspect)
{
    const struct scan_evidence *evidence = &suspect->scanned.evidence;
    enum verdict verdict = suspect->leak.verdict;
    if (!evidence->is_compared || suspect->scanned.gained_bytes < suspect->live.bytes / 2)
        return verdict;
    bool is_settled = verdict == VERDICT_LEVELLED || verdict == VERDICT_ONCE;
    if (evidence->lost.count > 1 || (evidence->growth_share > least_for_growing && !is_settled))
        return VERDICT_GROWING;
    /* An array that is moved as it grows is all new, however little it has grown. */
    bool is_moved = suspect->live.blocks < FEW_SAMPLES && evidence->holder_growth > 0;
    return evidence->growth_share < most_for_replacing && !is_moved && verdict != VERDICT_LEVELLED
               ? VERDICT_REPLACING
               : verdict;
}

static struct leak *list_leaks(struct search *search)
{
    struct leak *leaks = NULL;
    for (ptrdiff_t i = 0; i < hmlen(search->suspects); i++) {
        const struct suspect *suspect = &search->suspects[i];
        struct leak leak = suspect->leak;
        leak.verdict = verdict_by_scans(suspect);
        leak.evidence = suspect->scanned.evidence;
        search->is_compared |= leak.evidence.is_compared;
        leak.bytes = llround(suspect->bytes);
        leak.blocks = llround(suspect->blocks);
        if (leak.verdict == VERDICT_GROWING || leak.verdict == VERDICT_LEVELLED)
            leak.growth = llround(suspect->growth);
        if (leak.verdict == VERDICT_REPLACING && leak.rule == SUPPRESS_NONE)
            search->replacing_bytes += suspect->bytes;
        search->is_too_soon |=
            leak.verdict == VERDICT_TOO_SOON && leak.rule == SUPPRESS_NONE && leak.blocks > 0;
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
    if (search->is_too_soon)
        CAVEAT_ADD(profile->caveats, CAVEAT_FILE_TOO_SHORT,
                   .amount = summary->duration_ns - summary->from_ns);
    int64_t enough;
    if (profile->estimated && !__builtin_mul_overflow(summary->sample_bytes, FEW_SAMPLES, &enough))
        CAVEAT_ADD(profile->caveats, CAVEAT_FEW_SAMPLES, .amount = enough);
    if (search->query->older_than_ns > summary->duration_ns)
        CAVEAT_ADD(profile->caveats, CAVEAT_NONE_THAT_OLD, .amount = summary->duration_ns);
    else if (search->query->since_ns > summary->duration_ns)
        CAVEAT_ADD(profile->caveats, CAVEAT_ENDS_BEFORE_SINCE, .amount = summary->duration_ns);
    else if (summary->duration_ns < SECOND && !search->is_compared)
        CAVEAT_ADD(profile->caveats, CAVEAT_TOO_SHORT_TO_JUDGE);
}

bool leaks_find(struct profile *profile, struct trace *trace, const struct leak_query *query,
                struct leak **leaks, struct error *error)
{
    int64_t last_ns;
    *leaks = NULL;
    AUTO_SCANS struct scan *all_scans = NULL;
    if (!blocks_last_allocation(trace, &last_ns, error) ||
        !profile_scans_load(profile, trace, error) || !scans_load(trace, &all_scans, error))
        return false;
    AUTO_FREE bool *wanted = xcalloc(arrlenu(profile->sites), sizeof *wanted);
    AUTO_FREE uint32_t *suspect_of_site = xcalloc(arrlenu(profile->sites), sizeof(uint32_t));
    const struct summary *summary = profile->summary;
    AUTO_FREE struct history *spans = xcalloc(arrlenu(summary->processes), sizeof *spans);
    FOR_EACH (process, summary->processes)
        spans[process - summary->processes] = start_history(summary, process, last_ns);
    AUTO_FREE struct scan_pair *scans = xcalloc(arrlenu(summary->processes), sizeof *scans);
    struct search search = {
        .profile = profile,
        .query = query,
        .suspect_of_site = suspect_of_site,
        .spans = spans,
        .scans = scans,
        .replacing = replacing_load(profile, trace, spans, error),
    };
    if (!search.replacing)
        return false;
    find_suspects(&search, profile, wanted);
    if (summary->from_ns)
        start_carried(&search, wanted, last_ns);

    struct block_pass pass = {.sites = wanted,
                              .detailed = replacing_has_frees(search.replacing),
                              .visit = add_block,
                              .context = &search};
    bool ok =
        pair_scans(&search, trace, all_scans, error) && blocks_visit(profile, trace, &pass, error);
    if (ok) {
        for (ptrdiff_t i = 0; i < hmlen(search.suspects); i++)
            judge_history(&search.suspects[i], summary);
        find_replacers(&search);
        gather_evidence(&search, wanted);
        *leaks = list_leaks(&search);
        add_caveats(profile, &search);
    }
    replacing_free(search.replacing);
    for (ptrdiff_t i = 0; i < hmlen(search.suspects); i++)
        free(search.suspects[i].carried);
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
