#include "db/write/carry.h"

#include <stdlib.h>
#include <string.h>

#include "common/containers.h"

#define RUNNING "(SELECT id FROM old.processes WHERE end_ns IS NULL)"
#define OF_RUNNING "process_id IN " RUNNING

/*
 * A process that has ended is whole in the old file, and is left there. Rules run in this order, so
 * each can look at what the earlier ones took. Other tables follow their scan or their process.
 */
static const struct rule {
    const char *table, *condition;
} rules[] = {
    {"meta", "key != 'ended'"},
    {"processes",
     "end_ns IS NULL OR id IN (SELECT parent_id FROM old.processes WHERE id IN " RUNNING ")"},
    /* The first notes tell what could not be hooked, and the last what has gone wrong since. */
    {"notes", "(process_id IS NULL OR " OF_RUNNING ") AND"
              " (rowid <= 50 OR rowid > (SELECT max(rowid) - 50 FROM old.notes))"},
    {"total_rows", OF_RUNNING},
    {"site_rows", "total_id IN (SELECT id FROM main.total_rows) AND stays(stack_id)"},
    {"block_rows",
     "lifetime_ns < 0 AND call_id IN (SELECT id FROM old.calls WHERE " OF_RUNNING ")"},
    /* The recorder writes again the calls and the threads that it goes on using. */
    {"calls", "id IN (SELECT call_id FROM main.block_rows)"},
    {"threads", "id IN (SELECT thread_id FROM main.calls)"},
    {"unmatched_rows", "false"},
    {"scans", OF_RUNNING " AND (id IN (SELECT min(id) FROM old.scans GROUP BY process_id) OR"
                         " id IN (SELECT max(id) FROM old.scans GROUP BY process_id))"},
    {"stack_nodes", "stays(id) OR id IN (WITH RECURSIVE up (id) AS ("
                    " SELECT stack_id FROM old.scan_groups"
                    " WHERE scan_id IN (SELECT id FROM main.scans)"
                    " UNION SELECT parent_id FROM up JOIN old.stack_nodes USING (id))"
                    " SELECT id FROM up)"},
    {"stacks", "id IN (SELECT id FROM main.stack_nodes)"},
};

/* Each table, and its rule unless it has one above. */
static const char usual_rules[] =
    "SELECT name, CASE"
    " WHEN 'scan_id' IN (SELECT name FROM pragma_table_info(t.name))"
    " THEN 'scan_id IN (SELECT id FROM main.scans)'"
    " WHEN 'process_id' IN (SELECT name FROM pragma_table_info(t.name))"
    " THEN 'process_id IS NULL OR " OF_RUNNING "'"
    " ELSE 'true' END FROM main.sqlite_master t WHERE type = 'table'";

static int run(sqlite3 *db, char *sql)
{
    int result = sql ? sqlite3_exec(db, sql, NULL, NULL, NULL) : SQLITE_NOMEM;
    sqlite3_free(sql);
    return result;
}

static int copy_table(sqlite3 *db, const char *table, const char *condition)
{
    /* A block's id is its rowid, which * leaves out. */
    if (strcmp(table, "block_rows") == 0)
        return run(db, sqlite3_mprintf("INSERT INTO main.block_rows (rowid, call_id, address, size,"
                                       " alloc_ns, lifetime_ns, free_call_id)"
                                       " SELECT rowid, * FROM old.block_rows WHERE %s",
                                       condition));
    return run(db, sqlite3_mprintf("INSERT INTO main.\"%w\" SELECT * FROM old.\"%w\" WHERE %s",
                                   table, table, condition));
}

static int copy_if_without_rule(void *db, int columns, char **values, char **names)
{
    (void)columns, (void)names;
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (strcmp(rules[i].table, values[0]) == 0)
            return SQLITE_OK;
    return copy_table(db, values[0], values[1]);
}

static int compare_ids(const void *wanted, const void *kept)
{
    sqlite3_int64 id = *(const sqlite3_int64 *)wanted;
    return (id > *(const uint32_t *)kept) - (id < *(const uint32_t *)kept);
}

/* The SQL function stays(NODE). A site with no stack stays too. */
static void node_stays(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    const struct rotation *rotation = sqlite3_user_data(context);
    const uint32_t *kept = rotation->kept_nodes;
    sqlite3_int64 id = sqlite3_value_int64(arguments[0]);
    sqlite3_result_int(context,
                       !rotation->sheds || !id ||
                           (kept && bsearch(&id, kept, arrlenu(kept), sizeof *kept, compare_ids)));
}

int carry_over(sqlite3 *db, const char *old_path, const struct rotation *rotation)
{
    int result = sqlite3_create_function(db, "stays", 1, SQLITE_UTF8, (void *)rotation, node_stays,
                                         NULL, NULL);
    if (result == SQLITE_OK)
        result = run(db, sqlite3_mprintf("ATTACH %Q AS old; BEGIN", old_path));
    for (size_t i = 0; i < COUNT_OF(rules) && result == SQLITE_OK; i++)
        result = copy_table(db, rules[i].table, rules[i].condition);
    if (result == SQLITE_OK)
        result = sqlite3_exec(db, usual_rules, copy_if_without_rule, db, NULL);
    if (result == SQLITE_OK)
        result = run(db, sqlite3_mprintf("REPLACE INTO main.meta VALUES ('from_ns', %lld);"
                                         "COMMIT; DETACH old",
                                         (long long)rotation->from_ns));
    return result;
}
