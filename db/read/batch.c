#include "db/read/batch.h"

enum { BATCH_PARAMETER = 9 };

static const char pointer_type[] = "batch";

static void store_row(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct batch *batch = count > 0 ? sqlite3_value_pointer(values[0], pointer_type) : NULL;
    if (!batch || count > BATCH_COLUMNS + 1 || batch->count == BATCH_ROWS) {
        sqlite3_result_error(context, "batch() is private to alloctrace", -1);
        return;
    }
    int64_t *row = batch->rows[batch->count++];
    for (int i = 1; i < count; i++)
        row[i - 1] = sqlite3_value_int64(values[i]);
    sqlite3_result_int(context, batch->count == BATCH_ROWS);
}

int batch_register(sqlite3 *db)
{
    return sqlite3_create_function(db, "batch", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL,
                                   store_row, NULL, NULL);
}

struct query batch_start(struct batch *batch, struct trace *trace, const char *sql,
                         struct error *error)
{
    struct query query = query_start(trace, sql, error);
    batch->count = 0;
    batch->is_last = false;
    if (!query.failed)
        sqlite3_bind_pointer(query.statement, BATCH_PARAMETER, batch, pointer_type, NULL);
    return query;
}

bool batch_next(struct batch *batch, struct query *query)
{
    batch->count = 0;
    batch->is_last = batch->is_last || !query_next(query);
    return batch->count > 0 && !query->failed;
}
