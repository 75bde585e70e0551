#include "db/read/sql.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "db/read/trace_private.h"

#define PUBLIC_VIEWS                                                                               \
    "sites, totals, frames, blocks, events, timeline, processes, threads, hooks, stacks, "         \
    "modules, notes, suppressions, meta, scans, scan_memory, scan_holders, scan_groups, "          \
    "scan_allocators, "                                                                            \
    "scan_doubts, scan_samples"

static bool is_among(const char *word, const char *const *words)
{
    while (*words && strcasecmp(*words, word) != 0)
        words++;
    return *words;
}

static bool pragma_only_reads(const char *name, const char *argument)
{
    static const char *const questions[] = {
        "table_info",  "table_xinfo",     "table_list",    "index_list",
        "index_info",  "function_list",   "database_list", "integrity_check",
        "quick_check", "compile_options", "page_count",    "freelist_count",
        NULL};
    static const char *const settings[] = {"application_id", "user_version", "page_size",
                                           "journal_mode",   "encoding",     NULL};
    return is_among(name, questions) || (!argument && is_among(name, settings));
}

/* A read-only connection could still ATTACH or VACUUM INTO another file, or leave its snapshot. */
static int authorize(void *context, int action, const char *first, const char *second,
                     const char *database, const char *view)
{
    (void)context, (void)database, (void)view;
    switch (action) {
    case SQLITE_SELECT:
    case SQLITE_READ:
    case SQLITE_RECURSIVE:
    case SQLITE_FUNCTION:
        return SQLITE_OK;
    case SQLITE_PRAGMA:
        return pragma_only_reads(first, second) ? SQLITE_OK : SQLITE_DENY;
    case SQLITE_UPDATE: /* SQLite asks this, and writes nothing, when json_each is first used */
        return strcmp(first, "sqlite_master") == 0 ? SQLITE_OK : SQLITE_DENY;
    default:
        return SQLITE_DENY;
    }
}

static bool refuse(struct error *error)
{
    return FAIL(error, "the trace is read-only here: only SELECT and other statements that read "
                       "are allowed; to change a copy of it, use sqlite3");
}

static bool explain(struct trace *trace, struct error *error)
{
    const char *cause = sqlite3_errmsg(trace->db);
    int code = sqlite3_errcode(trace->db);
    if (code == SQLITE_AUTH || code == SQLITE_READONLY || strstr(cause, "cannot modify") ||
        strstr(cause, "may not be modified"))
        return refuse(error);
    if (code != SQLITE_ERROR)
        return trace_failed(trace, error);
    return FAIL(error, "SQL error: %s%s", cause,
                strstr(cause, "no such table") ? "; there are " PUBLIC_VIEWS : "");
}

/* Sets `made` to the text if that is not SQLite's own. */
static struct sql_value read_value(sqlite3_stmt *statement, int column, char **made)
{
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_NULL)
        return (struct sql_value){SQL_NULL, ""};
    if (type == SQLITE_BLOB) {
        const unsigned char *bytes = sqlite3_column_blob(statement, column);
        size_t size = (size_t)sqlite3_column_bytes(statement, column);
        *made = xcalloc(size * 2 + 1, 1);
        for (size_t i = 0; i < size * 2; i++)
            (*made)[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
        return (struct sql_value){SQL_TEXT, *made};
    }
    const char *text = (const char *)sqlite3_column_text(statement, column);
    bool is_number = type != SQLITE_TEXT && text && !strstr(text, "Inf");
    return (struct sql_value){is_number ? SQL_NUMBER : SQL_TEXT, text ? text : ""};
}

static bool run_statement(struct trace *trace, sqlite3_stmt *statement, const struct sql_sink *sink,
                          bool *wanted, struct error *error)
{
    /* "PRAGMA journal_mode" counts as a write even when it only asks; `authorize` has seen to it.
     */
    if (!sqlite3_stmt_readonly(statement) && sqlite3_column_count(statement) == 0)
        return refuse(error);
    int result = sqlite3_step(statement);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        return explain(trace, error);

    int count = sqlite3_column_count(statement);
    if (count == 0)
        return true;
    AUTO_FREE const char **names = xcalloc((size_t)count, sizeof *names);
    AUTO_FREE struct sql_value *values = xcalloc((size_t)count, sizeof *values);
    AUTO_FREE char **made = xcalloc((size_t)count, sizeof *made);
    for (int i = 0; i < count; i++)
        names[i] = sqlite3_column_name(statement, i);
    if (sink->begin)
        sink->begin(sink->context, names, (size_t)count);
    while (result == SQLITE_ROW && *wanted) {
        for (int i = 0; i < count; i++)
            values[i] = read_value(statement, i, &made[i]);
        *wanted = sink->row(sink->context, values);
        for (int i = 0; i < count; i++) {
            free(made[i]);
            made[i] = NULL;
        }
        result = *wanted ? sqlite3_step(statement) : SQLITE_DONE;
    }
    if (sink->end)
        sink->end(sink->context);
    return result == SQLITE_DONE || explain(trace, error);
}

bool sql_run(struct trace *trace, const char *text, const struct sql_sink *sink,
             struct error *error)
{
    if (!trace_acquire(trace, error))
        return false;
    sqlite3_set_authorizer(trace->db, authorize, NULL);
    bool ok = true, wanted = true, any = false;
    while (ok && wanted && *text) {
        sqlite3_stmt *statement;
        if (sqlite3_prepare_v2(trace->db, text, -1, &statement, &text) != SQLITE_OK)
            ok = explain(trace, error);
        else if (statement)
            any = ok = run_statement(trace, statement, sink, &wanted, error);
        sqlite3_finalize(statement);
    }
    sqlite3_set_authorizer(trace->db, NULL, NULL);
    return ok && (any || FAIL(error, "the query is empty; try 'SELECT * FROM sites'"));
}

bool sql_list_views(struct trace *trace, const struct sql_sink *sink, struct error *error)
{
    return sql_run(trace,
                   "SELECT v.name AS view, (SELECT group_concat(name, ', ') FROM "
                   "pragma_table_info(v.name)) AS columns FROM (SELECT name, instr(' " PUBLIC_VIEWS
                   ",', ' ' || name || ',') AS place FROM (SELECT name FROM sqlite_master UNION "
                   "SELECT name FROM sqlite_temp_master)) v "
                   "WHERE place ORDER BY place",
                   sink, error);
}

char *sql_decode_utf16(const char *bytes, size_t size)
{
    sqlite3 *db = NULL;
    sqlite3_stmt *statement = NULL;
    char *copy = NULL;
    if (sqlite3_open(":memory:", &db) == SQLITE_OK &&
        sqlite3_prepare_v2(db, "SELECT ?", -1, &statement, NULL) == SQLITE_OK &&
        sqlite3_bind_text16(statement, 1, bytes, (int)(size - size % 2), SQLITE_STATIC) ==
            SQLITE_OK &&
        sqlite3_step(statement) == SQLITE_ROW) {
        const char *text = (const char *)sqlite3_column_text(statement, 0);
        if (text && strlen(text) == (size_t)sqlite3_column_bytes(statement, 0))
            copy = xstrdup(text);
    }
    sqlite3_finalize(statement);
    sqlite3_close(db);
    return copy;
}
