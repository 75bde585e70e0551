#include "db/blocks.h"

#include <inttypes.h>
#include <math.h>

#include "common/containers.h"
#include "db/query.h"
#include "db/stacks.h"

#define UNWANTED UINT32_MAX

struct call {
    uint32_t site; /* or UNWANTED */
    uint32_t link;
    int64_t tid, base;
    double weight;
};

struct calls {
    struct id_entry *ids; /* to an index in `rows` */
    struct call *rows;
};

static bool load_calls(struct calls *calls, const struct profile *profile, struct trace *trace,
                       const bool *wanted, struct error *error)
{
    const struct summary *summary = profile->summary;
    struct id_entry *sites = NULL, *threads = NULL;
    for (uint32_t i = 0; i < arrlenu(profile->sites); i++)
        arrput(sites,
               ((struct id_entry){profile->sites[i].id, !wanted || wanted[i] ? i : UNWANTED}));
    FOR_EACH (thread, summary->threads)
        arrput(threads, ((struct id_entry){thread->id,
                                           filter_has_thread(&profile->filter, summary, thread)}));

    struct query query = query_start(
        trace, "SELECT id, site_id, thread_id, stack_id, base, weight FROM calls ORDER BY id",
        error);
    while (query_next(&query)) {
        const struct id_entry *site = query_find_id(sites, query_integer(&query, 1));
        const struct id_entry *thread = query_find_id(threads, query_integer(&query, 2));
        int64_t stack_id = query_integer(&query, 3);
        struct call call = {
            .site =
                site && (thread ? thread->value : !profile->filter.thread) ? site->value : UNWANTED,
            .link = stack_id > 0 ? stacks_find(profile, stack_id) : 0,
            .tid = thread ? summary->threads[thread - threads].tid : 0,
            .base = query_integer(&query, 4),
            .weight = sqlite3_column_double(query.statement, 5),
        };
        arrput(calls->ids,
               ((struct id_entry){query_integer(&query, 0), (uint32_t)arrlen(calls->rows)}));
        arrput(calls->rows, call);
    }
    arrfree(sites);
    arrfree(threads);
    return query_finish(&query);
}

static const struct call *find_call(const struct calls *calls, int64_t id)
{
    const struct id_entry *entry = query_find_id(calls->ids, id);
    return entry ? &calls->rows[entry->value] : NULL;
}

static void free_calls(struct calls *calls)
{
    arrfree(calls->ids);
    arrfree(calls->rows);
}

/* Starts a query whose ?1 and ?2 are the first and last time of allocation that passes. */
static struct query start_in_range(struct trace *trace, const char *sql,
                                   const struct filter *filter, struct error *error)
{
    struct query query = query_start(trace, sql, error);
    query_bind(&query, 1, filter->since_ns > 0 ? filter->since_ns : INT64_MIN);
    query_bind(&query, 2, filter->until_ns < filter->at_ns ? filter->until_ns : filter->at_ns);
    return query;
}

static bool scan_rows(const struct calls *calls, const struct filter *filter, struct trace *trace,
                      const struct block_scan *scan, struct error *error)
{
    struct query last = query_start(trace, "SELECT max(rowid) FROM block_rows", error);
    double rows = query_next(&last) ? (double)query_integer(&last, 0) : 0;
    if (!query_finish(&last))
        return false;

#define FROM_RANGE " FROM block_rows WHERE alloc_ns BETWEEN ?1 AND ?2"
#define COLUMNS "SELECT rowid, call_id, size, alloc_ns, lifetime_ns"
    struct query query = start_in_range(
        trace, scan->detailed ? COLUMNS ", address, free_call_id" FROM_RANGE : COLUMNS FROM_RANGE,
        filter, error);
    while (query_next(&query)) {
        struct block block = {.id = query_integer(&query, 0)};
        const struct call *call = find_call(calls, query_integer(&query, 1));
        trace->done = (double)block.id / (rows + 1);
        if (!call)
            QUERY_DAMAGED(&query, "the call of block %" PRId64 " is missing", block.id);
        if (!call || call->site == UNWANTED)
            continue;
        block.site = call->site;
        block.weight = call->weight;
        block.size = query_integer(&query, 2);
        block.alloc_ns = query_integer(&query, 3);
        int64_t lifetime = query_integer(&query, 4);
        if (lifetime < 0 || __builtin_add_overflow(block.alloc_ns, lifetime, &block.free_ns) ||
            block.free_ns > filter->at_ns)
            block.free_ns = BLOCK_LIVE;
        if (scan->detailed) {
            const struct call *free_call =
                block.free_ns == BLOCK_LIVE ? NULL : find_call(calls, query_integer(&query, 6));
            block.address = (uint64_t)call->base + (uint64_t)query_integer(&query, 5);
            block.tid = call->tid;
            block.free_link = free_call ? free_call->link : 0;
        }
        scan->visit(scan->context, &block);
    }
    return query_finish(&query);
}

bool blocks_scan(const struct profile *profile, struct trace *trace, const struct block_scan *scan,
                 struct error *error)
{
    struct calls calls = {0};
    bool ok = load_calls(&calls, profile, trace, scan->sites, error) &&
              scan_rows(&calls, &profile->filter, trace, scan, error);
    free_calls(&calls);
    return ok;
}

/* Weights are fractions, so rounding waits for the end. These are exact for any 64-bit integer. */
struct sums {
    long double peak_bytes, live_bytes, live_count, bytes, count;
};

struct recount {
    struct site *sites;
    struct sums *sums;
};

static void count_block(void *context, const struct block *block)
{
    const struct recount *recount = context;
    struct site *site = &recount->sites[block->site];
    struct sums *sums = &recount->sums[block->site];
    long double bytes = (long double)block->size * block->weight;
    sums->bytes += bytes;
    sums->count += block->weight;
    if (block->free_ns == BLOCK_LIVE) {
        sums->live_bytes += bytes;
        sums->live_count += block->weight;
    }
    if (block->alloc_ns <= site->total->peak_ns && site->total->peak_ns < block->free_ns)
        sums->peak_bytes += bytes;
    if (block->alloc_ns < site->figures.first_ns)
        site->figures.first_ns = block->alloc_ns;
}

/* A mapping that was unmapped in part has a row for each piece, but counts once. */
static bool merge_pieces(const struct calls *calls, const struct filter *filter, struct sums *sums,
                         struct trace *trace, struct error *error)
{
    struct query query =
        start_in_range(trace,
                       "SELECT call_id, count(*) - 1, max(sum(lifetime_ns < 0 OR alloc_ns + "
                       "lifetime_ns > ?3) - 1, "
                       "0)" FROM_RANGE " AND call_id IN (SELECT id FROM calls WHERE kind = 'mmap') "
                       "GROUP BY call_id, alloc_ns HAVING count(*) > 1",
                       filter, error);
    query_bind(&query, 3, filter->at_ns);
    while (query_next(&query)) {
        const struct call *call = find_call(calls, query_integer(&query, 0));
        if (call && call->site != UNWANTED) {
            sums[call->site].count -= (long double)query_integer(&query, 1);
            sums[call->site].live_count -= (long double)query_integer(&query, 2);
        }
    }
    return query_finish(&query);
}

bool blocks_recount(struct profile *profile, struct trace *trace, struct error *error)
{
    AUTO_FREE struct sums *sums = xcalloc(arrlenu(profile->sites), sizeof *sums);
    FOR_EACH (site, profile->sites)
        site->figures = FIGURES_NONE;
    struct calls calls = {0};
    struct block_scan scan = {.visit = count_block,
                              .context = &(struct recount){profile->sites, sums}};
    const struct filter *filter = &profile->filter;
    bool ok = load_calls(&calls, profile, trace, NULL, error) &&
              scan_rows(&calls, filter, trace, &scan, error) &&
              (filter->kind != KIND_MMAP || merge_pieces(&calls, filter, sums, trace, error));
    free_calls(&calls);
    for (ptrdiff_t i = 0; ok && i < arrlen(profile->sites); i++) {
        struct figures *figures = &profile->sites[i].figures;
        figures->peak_bytes = llroundl(sums[i].peak_bytes);
        figures->live_bytes = llroundl(sums[i].live_bytes);
        figures->live_count = llroundl(sums[i].live_count);
        figures->bytes = llroundl(sums[i].bytes);
        figures->count = llroundl(sums[i].count);
    }
    return ok;
}
