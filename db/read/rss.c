#include "db/read/rss.h"

#include <math.h>
#include <sys/param.h>

#include "common/containers.h"

enum { KIB = 1024, MIB = KIB * KIB, MOST_CAVEATS = 3 };

/* What RSS may grow by for reasons of which no block knows. */
enum {
    SLACK_OF_PROCESS = 4 * MIB,  /* an allocator's tables and first pages, and the main stack */
    SLACK_OF_THREAD = 512 * KIB, /* its stack and its caches */
    SLACK_OF_FILES = 32 * MIB,   /* where the trace does not tell files and our own ring apart */
    SLACK_OF_BLOCK = 32,         /* a header, and rounding */
    SLACK_IN_SAMPLES = 8,
    MOST_THREADS = 64, /* that count; a longer list is mostly of threads that have ended */
};

/* Rounding to size classes, and holes between blocks. */
static const double most_overhead = 1.5;

/* What one process recorded. */
struct recorded {
    struct figures kinds[KIND_COUNT];
    double threads;
};

/* An allocator seldom gives memory back, so it is the peak that counts, and not what is live. */
static double most_resident(const struct figures *figures)
{
    double usual_size = fmax((double)figures->bytes / fmax((double)figures->count, 1), 1);
    double blocks = fmax((double)figures->live_count, (double)figures->peak_bytes / usual_size);
    return (double)figures->peak_bytes * most_overhead + blocks * SLACK_OF_BLOCK;
}

static void explain_growth(struct rss_account *account, const struct summary *summary,
                           const struct recorded *recorded)
{
    const struct summary_rss *rss = &account->process->rss;
    const struct figures *heap = &recorded->kinds[KIND_HEAP],
                         *custom = &recorded->kinds[KIND_CUSTOM];
    double blocks = most_resident(heap) + most_resident(custom);
    double slack = SLACK_OF_PROCESS + recorded->threads * SLACK_OF_THREAD +
                   (double)rss->static_bytes + (double)summary->sample_bytes * SLACK_IN_SAMPLES +
                   (rss->tells_files_apart ? 0 : SLACK_OF_FILES);
    if ((double)rss->own_growth <= blocks + slack)
        return;
    int64_t peak = MAX(MAX(heap->peak_bytes, custom->peak_bytes), 0);
    account->unexplained = rss->own_growth > peak ? rss->own_growth - peak : 0;
    double unexplained = (double)account->unexplained;
    /* The allocator's own mappings are recorded too, so mappings alone cannot tell these two apart.
     */
    if ((double)heap->bytes - (double)heap->live_bytes > unexplained &&
        (double)heap->peak_bytes > unexplained / 8)
        account->cause = CAVEAT_GROWTH_IN_FRAGMENTS;
    else if ((double)recorded->kinds[KIND_MMAP].live_bytes - blocks > unexplained / 2)
        account->cause = CAVEAT_GROWTH_IN_MAPPINGS;
    else
        account->cause = CAVEAT_GROWTH_UNSEEN;
}

static struct rss_account account_of(const struct summary *summary,
                                     const struct summary_process *process,
                                     const struct recorded *recorded)
{
    /* A custom allocator takes its memory from the heap as often as not, so the two do not add up.
     */
    int64_t live =
        MAX(MAX(recorded->kinds[KIND_HEAP].live_bytes, recorded->kinds[KIND_CUSTOM].live_bytes), 0);
    struct rss_account account = {
        .process = process,
        .growth = process->rss.last - process->rss.first,
        .explained = MIN(live, process->rss.last),
    };
    account.explained_growth = MIN(live, MAX(account.growth, 0));
    if (!summary_is_only_scan(summary))
        explain_growth(&account, summary, recorded);
    return account;
}

static int compare_sizes(const void *left, const void *right)
{
    const struct summary_process *a = ((const struct rss_account *)left)->process;
    const struct summary_process *b = ((const struct rss_account *)right)->process;
    if (a->rss.last != b->rss.last)
        return a->rss.last > b->rss.last ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

struct rss_account *rss_accounts(const struct summary *summary, const struct filter *filter)
{
    AUTO_FREE struct recorded *recorded = xcalloc(arrlenu(summary->processes), sizeof *recorded);
    FOR_EACH (total, summary->totals)
        recorded[total->process - summary->processes].kinds[total->kind] = total->figures;
    FOR_EACH (thread, summary->threads) {
        const struct summary_process *process = summary_find_process(summary, thread->process_id);
        if (process)
            recorded[process - summary->processes].threads =
                MIN(recorded[process - summary->processes].threads + 1, MOST_THREADS);
    }
    struct rss_account *accounts = NULL;
    FOR_EACH (process, summary->processes)
        if (process->rss.last >= 0 && filter_has_process(filter, summary, process))
            arrput(accounts, account_of(summary, process, &recorded[process - summary->processes]));
    if (accounts)
        qsort(accounts, arrlenu(accounts), sizeof *accounts, compare_sizes);
    return accounts;
}

void rss_add_caveats(struct profile *profile)
{
    struct rss_account *accounts = rss_accounts(profile->summary, &profile->filter);
    int added = 0;
    FOR_EACH (account, accounts) {
        bool is_shown =
            account->cause == CAVEAT_GROWTH_IN_MAPPINGS && profile->filter.kind == KIND_MMAP;
        if (account->unexplained && !is_shown && added++ < MOST_CAVEATS)
            CAVEAT_ADD(profile->caveats, account->cause, .amount = account->unexplained,
                       .whole = account->process->pid, .process_id = account->process->id,
                       .is_gap = true);
    }
    arrfree(accounts);
}
