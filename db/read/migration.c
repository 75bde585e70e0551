#include "db/read/migration.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "common/lines.h"
#include "common/memory.h"
#include "db/schema.h"

/* A file that lacks one of these is damaged, and not merely old. */
static const char tables_of_format_1[] =
    " meta processes threads notes modules stacks timeline hook_rows names locations"
    " location_frames stack_nodes total_rows site_rows calls block_rows unmatched_rows ";

static bool is_older(sqlite3 *db)
{
    sqlite3_stmt *statement;
    sqlite3_prepare_v2(db, "SELECT * FROM pragma_application_id, pragma_user_version", -1,
                       &statement, NULL);
    bool older = sqlite3_step(statement) == SQLITE_ROW &&
                 sqlite3_column_int(statement, 0) == SCHEMA_APPLICATION_ID &&
                 sqlite3_column_int(statement, 1) >= 1 &&
                 sqlite3_column_int(statement, 1) < SCHEMA_VERSION;
    sqlite3_finalize(statement);
    return older;
}

static bool has_column(sqlite3 *db, const char *table, const char *column)
{
    return sqlite3_table_column_metadata(db, "main", table, column, NULL, NULL, NULL, NULL, NULL) ==
           SQLITE_OK;
}

static const char *text_at(sqlite3_stmt *statement, int column)
{
    return (const char *)sqlite3_column_text(statement, column);
}

/* Adds a view to `script` if the file's table lacks columns that `model` gives it. */
static void add_missing_columns(sqlite3 *db, sqlite3 *model, const char *table, char **script)
{
    sqlite3_stmt *columns;
    sqlite3_prepare_v2(model, "SELECT name, ifnull(dflt_value, 'NULL') FROM pragma_table_info(?)",
                       -1, &columns, NULL);
    sqlite3_bind_text(columns, 1, table, -1, SQLITE_STATIC);
    AUTO_FREE char *added = NULL;
    while (sqlite3_step(columns) == SQLITE_ROW)
        if (!has_column(db, table, text_at(columns, 0)))
            lines_extend(&added, ", %s AS %s", text_at(columns, 1), text_at(columns, 0));
    sqlite3_finalize(columns);
    /* A block's id is its rowid, which a view has only as a column of that name. */
    if (added)
        lines_extend(script, "CREATE TEMP VIEW %s AS SELECT *%s%s FROM main.%s;", table, added,
                     strcmp(table, "block_rows") == 0 ? ", rowid AS rowid" : "", table);
}

/* The caller frees it. */
static char *write_script(sqlite3 *db, sqlite3 *model)
{
    char *script = xstrdup("PRAGMA temp_store = MEMORY;");
    sqlite3_stmt *objects;
    sqlite3_prepare_v2(model,
                       "SELECT type, name, substr(sql, length('CREATE ') + 1) FROM sqlite_master "
                       "WHERE type IN ('table', 'view') ORDER BY rowid",
                       -1, &objects, NULL);
    while (sqlite3_step(objects) == SQLITE_ROW) {
        AUTO_FREE char *word = xformat(" %s ", text_at(objects, 1));
        if (!strstr(tables_of_format_1, word))
            lines_extend(&script, "CREATE TEMP %s;", text_at(objects, 2));
        else if (has_column(db, text_at(objects, 1), NULL))
            add_missing_columns(db, model, text_at(objects, 1), &script);
    }
    sqlite3_finalize(objects);
    return script;
}

int migration_apply(sqlite3 *db)
{
    if (!is_older(db))
        return SQLITE_OK;
    sqlite3 *model;
    sqlite3_open(":memory:", &model);
    int result = sqlite3_exec(model, schema_statements(), NULL, NULL, NULL);
    AUTO_FREE char *script = write_script(db, model);
    sqlite3_close(model);
    return result == SQLITE_OK ? sqlite3_exec(db, script, NULL, NULL, NULL) : result;
}
