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

void batch_bind(struct batch *batch, sqlite3_stmt *statement)
{
    batch->count = 0;
    batch->is_last = false;
    sqlite3_bind_pointer(statement, BATCH_PARAMETER, batch, pointer_type, NULL);
}
