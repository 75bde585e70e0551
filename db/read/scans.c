#include "db/read/scans.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/containers.h"
#include "db/read/query.h"

/* Far more than any machine has, and small enough that sums of such figures cannot overflow. */
#define MOST_AMOUNT (INT64_C(1) << 48)

struct loading {
    struct scan *scan;
    struct {
        char *key; /* one of the result's `types` */
    } * types;
};

/* Reads the rows of one table that belong to scan ?1. */
struct part {
    void (*read)(struct loading *loading, struct query *row);
    const char *sql;
};

static char *copy(const struct query *row, int column)
{
    const char *text = query_text(row, column);
    return xstrdup(text ? text : "");
}

static uint64_t amount(struct query *row, int column)
{
    int64_t value = query_integer(row, column);
    if (value < 0 || value > MOST_AMOUNT)
        QUERY_DAMAGED(row, "a scan has the impossible figure %" PRId64, value);
    return (uint64_t)value;
}

/* An id from 1 to `most`, or 0 for NULL. */
static uint32_t reference(struct query *row, int column, ptrdiff_t most)
{
    int64_t id = query_integer(row, column);
    if (id >= 0 && id <= most)
        return (uint32_t)id;
    QUERY_DAMAGED(row, "a scan refers to a row %" PRId64 " that it does not have", id);
    return 0;
}

static const char *intern(struct loading *loading, const char *text)
{
    if (!text)
        return NULL;
    ptrdiff_t index = shgeti(loading->types, text);
    if (index >= 0)
        return loading->types[index].key;
    char *type = xstrdup(text);
    arrput(loading->scan->result.types, type);
    shputs(loading->types, (__typeof__(*loading->types)){type});
    return type;
}

static void read_memory(struct loading *loading, struct query *row)
{
    AUTO_FREE char *name = copy(row, 0);
    for (int part = 0; part < SCAN_PARTS; part++)
        if (strcmp(name, scan_part_name((enum scan_part)part)) == 0)
            loading->scan->result.memory[part] = amount(row, 1);
}

static void read_allocator(struct loading *loading, struct query *row)
{
    AUTO_FREE char *name = copy(row, 0);
    struct scan_allocator allocator = {.name = intern(loading, name),
                                       .count = amount(row, 1),
                                       .bytes = amount(row, 2),
                                       .cached_count = amount(row, 3),
                                       .cached_bytes = amount(row, 4),
                                       .releasable_bytes = amount(row, 5)};
    arrput(loading->scan->result.allocators, allocator);
}

static void read_doubt(struct loading *loading, struct query *row)
{
    arrput(loading->scan->result.doubts, copy(row, 0));
}

static void read_holder(struct loading *loading, struct query *row)
{
    struct scan_result *result = &loading->scan->result;
    if (query_integer(row, 0) != arrlen(result->holders) + 1)
        QUERY_DAMAGED(row, "a holder is missing from a scan");
    struct scan_holder holder = {.parent = reference(row, 1, arrlen(result->holders)),
                                 .name = copy(row, 2),
                                 .count = amount(row, 3),
                                 .bytes = amount(row, 4),
                                 .retained_bytes = amount(row, 5)};
    arrput(result->holders, holder);
}

static enum scan_state read_state(struct query *row, int column)
{
    AUTO_FREE char *name = copy(row, column);
    for (enum scan_state state = SCAN_REACHABLE; state <= SCAN_INDIRECT; state++)
        if (strcmp(name, scan_state_name(state)) == 0)
            return state;
    QUERY_DAMAGED(row, "a group of a scan has an unknown state");
    return SCAN_REACHABLE;
}

static void read_group(struct loading *loading, struct query *row)
{
    struct scan_result *result = &loading->scan->result;
    if (query_integer(row, 0) != arrlen(result->groups) + 1)
        QUERY_DAMAGED(row, "a group is missing from a scan");
    struct scan_group group = {.state = read_state(row, 1),
                               .holder = reference(row, 2, arrlen(result->holders)),
                               .leak = reference(row, 3, UINT32_MAX),
                               .cycle = query_integer(row, 4),
                               .type = intern(loading, query_text(row, 5)),
                               .stack = reference(row, 6, UINT32_MAX),
                               .inferred = query_integer(row, 7),
                               .count = amount(row, 8),
                               .bytes = amount(row, 9),
                               .pinned_bytes = amount(row, 10)};
    arrput(result->groups, group);
}

static void read_sample(struct loading *loading, struct query *row)
{
    struct scan_group *groups = loading->scan->result.groups;
    uint32_t id = reference(row, 0, arrlen(groups));
    if (!id || groups[id - 1].sample_count == SCAN_SAMPLES)
        return;
    struct scan_sample *sample = &groups[id - 1].samples[groups[id - 1].sample_count++];
    sample->address = (uint64_t)query_integer(row, 1);
    sample->size = amount(row, 2);
    const void *content = sqlite3_column_blob(row->statement, 3);
    int size = sqlite3_column_bytes(row->statement, 3);
    sample->content_size = (uint8_t)(size < SCAN_CONTENT_BYTES ? size : SCAN_CONTENT_BYTES);
    if (content)
        memcpy(sample->content, content, sample->content_size);
}

static bool read_parts(struct trace *trace, struct scan *scan, const struct part *parts,
                       size_t count, struct error *error)
{
    struct loading loading = {.scan = scan};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        struct query query = query_start(trace, parts[i].sql, error);
        query_bind(&query, 1, scan->id);
        while (query_next(&query))
            parts[i].read(&loading, &query);
        ok = query_finish(&query);
    }
    shfree(loading.types);
    return ok;
}

static struct scan read_scan(struct query *row)
{
    struct scan scan = {.id = query_integer(row, 0),
                        .process_id = query_integer(row, 1),
                        .time_ns = query_integer(row, 2),
                        .pause_ns = query_integer(row, 3),
                        .result = {.rss_bytes = amount(row, 5),
                                   .complete = query_integer(row, 6),
                                   .unknown_bytes = amount(row, 7),
                                   .fragmented = query_integer(row, 8),
                                   .advice = query_is_null(row, 9) ? NULL : copy(row, 9)}};
    AUTO_FREE char *method = copy(row, 4);
    snprintf(scan.method, sizeof scan.method, "%s", method);
    return scan;
}

bool scans_load(struct trace *trace, struct scan **scans, struct error *error)
{
    static const struct part parts[] = {
        {read_memory, "SELECT part, bytes FROM scan_memory WHERE scan_id = ?1"},
        {read_allocator, "SELECT name, count, bytes, cached_count, cached_bytes, releasable_bytes "
                         "FROM scan_allocators WHERE scan_id = ?1 ORDER BY rowid"},
        {read_doubt, "SELECT text FROM scan_doubts WHERE scan_id = ?1 ORDER BY rowid"},
    };
    *scans = NULL;
    struct query query =
        query_start(trace,
                    "SELECT id, process_id, time_ns, pause_ns, method, rss_bytes, complete, "
                    "unknown_bytes, fragmented, advice FROM scans ORDER BY time_ns, id",
                    error);
    while (query_next(&query))
        arrput(*scans, read_scan(&query));
    bool ok = query_finish(&query);
    FOR_EACH (scan, *scans)
        ok = ok && read_parts(trace, scan, parts, COUNT_OF(parts), error);
    if (!ok)
        scans_free_at(scans);
    return ok;
}

static bool add_up_leaks(struct trace *trace, struct scan_group *groups, struct error *error)
{
    FOR_EACH (group, groups) {
        if (!group->leak)
            continue;
        if (group->leak > arrlen(groups) || groups[group->leak - 1].state != SCAN_LOST)
            return trace_damaged(trace, error, "blocks of a scan hang from no lost block");
        groups[group->leak - 1].indirect_count += group->count;
        groups[group->leak - 1].indirect_bytes += group->bytes;
    }
    return true;
}

bool scans_load_details(struct trace *trace, struct scan *scan, struct error *error)
{
    static const struct part parts[] = {
        {read_holder, "SELECT id, parent_id, name, count, bytes, retained_bytes "
                      "FROM scan_holders WHERE scan_id = ?1 ORDER BY id"},
        {read_group, "SELECT id, state, holder_id, leak_id, cycle, type, stack_id, inferred, "
                     "count, bytes, pinned_bytes FROM scan_groups WHERE scan_id = ?1 ORDER BY id"},
        {read_sample, "SELECT group_id, address, size, content FROM scan_samples "
                      "WHERE scan_id = ?1 ORDER BY group_id, address"},
    };
    if (scan->result.holders || scan->result.groups)
        return true;
    return read_parts(trace, scan, parts, COUNT_OF(parts), error) &&
           add_up_leaks(trace, scan->result.groups, error);
}

bool scans_load_answers(struct trace *trace, uint32_t token, struct scan_answers *answers,
                        struct error *error)
{
    *answers = (struct scan_answers){0};
    struct query version = query_start(trace, "PRAGMA user_version", error);
    bool is_old = query_next(&version) && query_integer(&version, 0) < 2;
    if (!query_finish(&version))
        return false;
    if (is_old)
        return FAIL(error,
                    "%s is from an older alloctrace, which cannot scan; end it with "
                    "'alloctrace stop', and record again",
                    trace->path);
    struct query query = query_start(
        trace, "SELECT scan_id, error, is_last FROM scan_answers WHERE token = ?1", error);
    query_bind(&query, 1, token);
    while (query_next(&query)) {
        if (query_is_null(&query, 0))
            arrput(answers->errors, copy(&query, 1));
        else
            arrput(answers->scan_ids, query_integer(&query, 0));
        answers->are_all |= query_integer(&query, 2) != 0;
    }
    return query_finish(&query);
}

void scans_free_at(struct scan **scans)
{
    FOR_EACH (scan, *scans)
        scan_result_destroy(&scan->result);
    arrfree(*scans);
}

struct scan *scans_latest(struct scan *scans, int64_t process_id)
{
    for (ptrdiff_t i = arrlen(scans) - 1; i >= 0; i--)
        if (!process_id || scans[i].process_id == process_id)
            return &scans[i];
    return NULL;
}
