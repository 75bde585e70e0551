#include "db/read/blocks.h"

#include <inttypes.h>
#include <math.h>

#include "common/containers.h"
#include "db/read/query.h"
#include "db/read/stacks.h"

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

#define IN_RANGE "alloc_ns BETWEEN ?1 AND ?2"

static void bind_range(struct query *query, const struct filter *filter)
{
    query_bind(query, 1, filter->since_ns > 0 ? filter->since_ns : INT64_MIN);
    query_bind(query, 2, filter->until_ns < filter->at_ns ? filter->until_ns : filter->at_ns);
}

enum { ROW_ID, ROW_CALL, ROW_SIZE, ROW_ALLOC, ROW_LIFETIME, ROW_ADDRESS, ROW_FREE_CALL };
#define ROW_COLUMNS "rowid, call_id, size, alloc_ns, lifetime_ns"
#define ROWS_WITH(columns)                                                                         \
    "SELECT 1 FROM block_rows NOT INDEXED WHERE CASE WHEN " IN_RANGE " THEN " BATCH(columns) " EN" \
                                                                                             "D"

static struct block read_block(const struct calls *calls, const struct call *call,
                               const int64_t *row, int64_t at_ns, bool detailed)
{
    struct block block = {.id = row[ROW_ID],
                          .size = row[ROW_SIZE],
                          .alloc_ns = row[ROW_ALLOC],
                          .weight = call->weight,
                          .site = call->site};
    if (row[ROW_LIFETIME] < 0 ||
        __builtin_add_overflow(block.alloc_ns, row[ROW_LIFETIME], &block.free_ns) ||
        block.free_ns > at_ns)
        block.free_ns = BLOCK_LIVE;
    if (detailed) {
        const struct call *free_call =
            block.free_ns == BLOCK_LIVE ? NULL : find_call(calls, row[ROW_FREE_CALL]);
        block.address = (uint64_t)call->base + (uint64_t)row[ROW_ADDRESS];
        block.tid = call->tid;
        block.free_tid = free_call ? free_call->tid : 0;
        block.free_link = free_call ? free_call->link : 0;
    }
    return block;
}

/* With many stacks each call is a cache miss, so a batch's calls are all fetched first. */
static void visit_batch(const struct batch *batch, const struct calls *calls, int64_t at_ns,
                        const struct block_pass *pass, struct query *query)
{
    const struct call *found[BATCH_ROWS];
    struct block blocks[BATCH_ROWS];
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++)
        query_expect_id(calls->ids, batch->rows[i][ROW_CALL]);
    for (size_t i = 0; i < batch->count; i++) {
        if (!(found[i] = find_call(calls, batch->rows[i][ROW_CALL]))) {
            QUERY_DAMAGED(query, "the call of block %" PRId64 " is missing",
                          batch->rows[i][ROW_ID]);
            return;
        }
        __builtin_prefetch(found[i]);
    }
    for (size_t i = 0; i < batch->count; i++) {
        if (found[i]->site == UNWANTED)
            continue;
        blocks[count++] = read_block(calls, found[i], batch->rows[i], at_ns, pass->detailed);
        if (pass->site_data)
            __builtin_prefetch((const char *)pass->site_data + found[i]->site * pass->site_size);
    }
    for (size_t i = 0; i < count; i++)
        pass->visit(pass->context, &blocks[i]);
}

static bool visit_rows(const struct calls *calls, const struct filter *filter, struct trace *trace,
                       const struct block_pass *pass, struct error *error)
{
    struct query last = query_start(trace, "SELECT max(rowid) FROM block_rows", error);
    double rows = query_next(&last) ? (double)query_integer(&last, 0) : 0;
    if (!query_finish(&last))
        return false;

    struct batch batch;
    struct query query = query_start_batches(
        &batch, trace,
        pass->detailed ? ROWS_WITH(ROW_COLUMNS ", address, free_call_id") : ROWS_WITH(ROW_COLUMNS),
        error);
    bind_range(&query, filter);
    while (query_next_batch(&batch, &query)) {
        trace->done = (double)batch.rows[0][ROW_ID] / (rows + 1);
        visit_batch(&batch, calls, filter->at_ns, pass, &query);
    }
    return query_finish(&query);
}

bool blocks_visit(const struct profile *profile, struct trace *trace, const struct block_pass *pass,
                  struct error *error)
{
    struct calls calls = {0};
    bool ok = load_calls(&calls, profile, trace, pass->sites, error) &&
              visit_rows(&calls, &profile->filter, trace, pass, error);
    free_calls(&calls);
    return ok;
}

/* Weights are fractions, so rounding waits for the end. Whole sums are exact up to 8 PiB. */
struct sums {
    double peak_bytes, live_bytes, live_count, bytes, count;
    int64_t peak_ns, first_ns;
};

static void count_block(void *all_sums, const struct block *block)
{
    struct sums *sums = (struct sums *)all_sums + block->site;
    double bytes = (double)block->size * block->weight;
    sums->bytes += bytes;
    sums->count += block->weight;
    if (block->free_ns == BLOCK_LIVE) {
        sums->live_bytes += bytes;
        sums->live_count += block->weight;
    }
    if (block->alloc_ns <= sums->peak_ns && sums->peak_ns < block->free_ns)
        sums->peak_bytes += bytes;
    if (block->alloc_ns < sums->first_ns)
        sums->first_ns = block->alloc_ns;
}

/* A mapping that was unmapped in part has a row for each piece, but counts once. */
static bool merge_pieces(const struct calls *calls, const struct filter *filter, struct sums *sums,
                         struct trace *trace, struct error *error)
{
    struct query query = query_start(trace,
                                     "SELECT call_id, count(*) - 1, max(sum(lifetime_ns < 0 OR "
                                     "alloc_ns + lifetime_ns > ?3) - 1, 0) "
                                     "FROM block_rows WHERE " IN_RANGE
                                     " AND call_id IN (SELECT id FROM calls WHERE kind = 'mmap') "
                                     "GROUP BY call_id, alloc_ns HAVING count(*) > 1",
                                     error);
    bind_range(&query, filter);
    query_bind(&query, 3, filter->at_ns);
    while (query_next(&query)) {
        const struct call *call = find_call(calls, query_integer(&query, 0));
        if (call && call->site != UNWANTED) {
            sums[call->site].count -= (double)query_integer(&query, 1);
            sums[call->site].live_count -= (double)query_integer(&query, 2);
        }
    }
    return query_finish(&query);
}

bool blocks_recount(struct profile *profile, struct trace *trace, struct error *error)
{
    AUTO_FREE struct sums *sums = xcalloc(arrlenu(profile->sites), sizeof *sums);
    for (ptrdiff_t i = 0; i < arrlen(profile->sites); i++)
        sums[i] = (struct sums){.peak_ns = profile->sites[i].total->peak_ns, .first_ns = INT64_MAX};
    struct calls calls = {0};
    struct block_pass pass = {
        .visit = count_block, .context = sums, .site_data = sums, .site_size = sizeof *sums};
    const struct filter *filter = &profile->filter;
    bool ok = load_calls(&calls, profile, trace, NULL, error) &&
              visit_rows(&calls, filter, trace, &pass, error) &&
              (filter->kind != KIND_MMAP || merge_pieces(&calls, filter, sums, trace, error));
    free_calls(&calls);
    for (ptrdiff_t i = 0; ok && i < arrlen(profile->sites); i++)
        profile->sites[i].figures = (struct figures){
            .peak_bytes = llround(sums[i].peak_bytes),
            .live_bytes = llround(sums[i].live_bytes),
            .live_count = llround(sums[i].live_count),
            .bytes = llround(sums[i].bytes),
            .count = llround(sums[i].count),
            .first_ns = sums[i].first_ns,
        };
    return ok;
}

/* Rows are in about the order of allocation, so the last few are enough. */
bool blocks_last_allocation(struct trace *trace, int64_t *ns, struct error *error)
{
    struct query query = query_start(trace,
                                     "SELECT max(alloc_ns) FROM (SELECT alloc_ns FROM block_rows "
                                     "ORDER BY rowid DESC LIMIT 1000)",
                                     error);
    *ns = query_next(&query) ? query_integer(&query, 0) : 0;
    return query_finish(&query);
}

bool blocks_load_apis(struct profile *profile, struct trace *trace, const char **apis,
                      struct error *error)
{
    struct id_entry *sites = NULL;
    for (uint32_t i = 0; i < arrlenu(profile->sites); i++)
        arrput(sites, ((struct id_entry){profile->sites[i].id, i}));
    struct query query =
        query_start(trace, "SELECT site_id, api FROM calls WHERE site_id NOT NULL", error);
    while (query_next(&query)) {
        const struct id_entry *site = query_find_id(sites, query_integer(&query, 0));
        if (site && !apis[site->value])
            apis[site->value] = profile_intern(profile, query_text(&query, 1));
    }
    arrfree(sites);
    return query_finish(&query);
}

bool blocks_visit_unmatched(const struct profile *profile, struct trace *trace,
                            void (*visit)(void *context, const struct unmatched_free *free),
                            void *context, struct error *error)
{
    AUTO_FREE char *sql =
        xformat("SELECT process_id, time_ns, base + address, stack_id FROM unmatched_rows CROSS "
                "JOIN calls ON calls.id = call_id WHERE kind = '%s'",
                schema_kind_name(profile->filter.kind));
    struct query query = query_start(trace, sql, error);
    while (query_next(&query)) {
        int64_t stack_id = query_integer(&query, 3);
        visit(context, &(struct unmatched_free){
                           .process_id = query_integer(&query, 0),
                           .time_ns = query_integer(&query, 1),
                           .address = (uint64_t)query_integer(&query, 2),
                           .link = stack_id > 0 ? stacks_find(profile, stack_id) : 0,
                       });
    }
    return query_finish(&query);
}
