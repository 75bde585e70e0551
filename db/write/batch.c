#include "db/write/batch.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

struct table {
    sqlite3_vtab base;
    const struct batch_view *view;
};

struct cursor {
    sqlite3_vtab_cursor base;
    struct batch_view rest;
    size_t width;
};

static int connect(sqlite3 *db, void *view, int argc, const char *const *argv, sqlite3_vtab **made,
                   char **error)
{
    (void)argc, (void)argv, (void)error;
    struct table *table = xcalloc(1, sizeof *table);
    table->view = view;
    *made = &table->base;
    return sqlite3_declare_vtab(
        db, "CREATE TABLE x (c0, c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, c11)");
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
    cursor->rest = *((struct table *)base->pVtab)->view;
    cursor->width = strlen(cursor->rest.types);
    return SQLITE_OK;
}

static int next(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    cursor->rest.cells += cursor->width;
    return SQLITE_OK;
}

static int at_end(sqlite3_vtab_cursor *base)
{
    const struct cursor *cursor = (struct cursor *)base;
    return cursor->rest.cells == cursor->rest.end;
}

static int column(sqlite3_vtab_cursor *base, sqlite3_context *result, int index)
{
    const struct batch_view *rest = &((struct cursor *)base)->rest;
    int64_t cell = rest->cells[index];
    double number;
    if (cell == CELL_NULL)
        return SQLITE_OK;
    if (rest->types[index] == 'i')
        sqlite3_result_int64(result, cell);
    else if (rest->types[index] == 't')
        sqlite3_result_text(result, (const char *)cell, -1, SQLITE_STATIC);
    else
        sqlite3_result_double(result, *(double *)memcpy(&number, &cell, sizeof number));
    return SQLITE_OK;
}

int writer_rows_register(sqlite3 *db, const struct batch_view *view)
{
    static const sqlite3_module module = {.xConnect = connect,
                                          .xBestIndex = best_index,
                                          .xDisconnect = disconnect,
                                          .xOpen = open_cursor,
                                          .xClose = close_cursor,
                                          .xFilter = start,
                                          .xNext = next,
                                          .xEof = at_end,
                                          .xColumn = column};
    return sqlite3_create_module(db, "batch", &module, (void *)view);
}
