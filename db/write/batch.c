#include "db/write/batch.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

struct virtual_table {
    sqlite3_vtab base;
    const struct batch *const *shown;
};

struct cursor {
    sqlite3_vtab_cursor base;
    const struct table *table;
    const char *row, *end;
};

void batch_add(struct batch *batch, const void *row)
{
    const struct table *table = table_of(batch->type);
    if (batch->count == batch->room) {
        batch->room = batch->room ? batch->room * 4 : 64;
        batch->rows = xrealloc(batch->rows, batch->room * table->row_size);
    }
    char *copy = memcpy(batch->rows + batch->count++ * table->row_size, row, table->row_size);
    for (const struct column *column = table->columns; column->name; column++) {
        char **text = (char **)(copy + column->offset);
        if (column->type == COLUMN_TEXT && *text)
            *text = xstrdup(*text);
    }
}

void batch_destroy(const struct batch *batch)
{
    const struct table *table = table_of(batch->type);
    for (const struct column *column = table->columns; column->name; column++)
        for (size_t i = 0; column->type == COLUMN_TEXT && i < batch->count; i++)
            free(*(char **)(batch->rows + i * table->row_size + column->offset));
    free(batch->rows);
}

void batch_clear(struct batch *batch)
{
    batch_destroy(batch);
    *batch = (struct batch){.type = batch->type};
}

static int connect(sqlite3 *db, void *shown, int argc, const char *const *argv, sqlite3_vtab **made,
                   char **error)
{
    (void)argc, (void)argv, (void)error;
    struct virtual_table *table = xcalloc(1, sizeof *table);
    table->shown = shown;
    *made = &table->base;
    _Static_assert(TABLE_MOST_COLUMNS == 20, "one name for each column");
    return sqlite3_declare_vtab(db, "CREATE TABLE x (c0, c1, c2, c3, c4, c5, c6, c7, c8, c9, c10,"
                                    " c11, c12, c13, c14, c15, c16, c17, c18, c19)");
}

static int disconnect(sqlite3_vtab *table)
{
    free(table);
    return SQLITE_OK;
}

static int best_index(sqlite3_vtab *table, sqlite3_index_info *info)
{
    (void)table, (void)info;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **made)
{
    (void)table;
    *made = xcalloc(1, sizeof(struct cursor));
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
    free(cursor);
    return SQLITE_OK;
}

static int start(sqlite3_vtab_cursor *base, int index, const char *name, int argc,
                 sqlite3_value **argv)
{
    (void)index, (void)name, (void)argc, (void)argv;
    struct cursor *cursor = (struct cursor *)base;
    const struct batch *batch = *((struct virtual_table *)base->pVtab)->shown;
    cursor->table = table_of(batch->type);
    cursor->row = batch->rows;
    cursor->end = batch->rows + batch->count * cursor->table->row_size;
    return SQLITE_OK;
}

static int next(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    cursor->row += cursor->table->row_size;
    return SQLITE_OK;
}

static int at_end(sqlite3_vtab_cursor *base)
{
    const struct cursor *cursor = (struct cursor *)base;
    return cursor->row == cursor->end;
}

/* A result that is not set is NULL. */
static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int index)
{
    const struct cursor *cursor = (struct cursor *)base;
    const struct column *column = &cursor->table->columns[index];
    const void *field = cursor->row + column->offset;
    const int64_t *number = field;
    const struct short_blob *blob = field;
    if (column->type == COLUMN_INTEGER || (column->type == COLUMN_ID && *number) ||
        (column->type == COLUMN_OPTIONAL && *number >= 0))
        sqlite3_result_int64(result, *number);
    else if (column->type == COLUMN_REAL)
        sqlite3_result_double(result, *(const double *)field);
    else if (column->type == COLUMN_TEXT || column->type == COLUMN_LASTING_TEXT)
        sqlite3_result_text(result, *(const char *const *)field, -1, SQLITE_STATIC);
    else if (column->type == COLUMN_BLOB && blob->size)
        sqlite3_result_blob(result, blob->bytes, blob->size, SQLITE_STATIC);
    return SQLITE_OK;
}

int batch_register_table(sqlite3 *db, const struct batch *const *shown)
{
    static const sqlite3_module module = {.xConnect = connect,
                                          .xBestIndex = best_index,
                                          .xDisconnect = disconnect,
                                          .xOpen = open_cursor,
                                          .xClose = close_cursor,
                                          .xFilter = start,
                                          .xNext = next,
                                          .xEof = at_end,
                                          .xColumn = read_column};
    return sqlite3_create_module(db, "shown_batch", &module, (void *)shown);
}
