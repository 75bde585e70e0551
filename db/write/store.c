#include "db/write/store.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/memory.h"
#include "db/schema.h"
#include "db/write/batch.h"
#include "db/write/file.h"

enum { READER_PATIENCE_MS = 2000 };

/* OR FAIL spares SQLite a journal for undoing half a statement. */
static const struct row_shape {
    const char *cells;  /* their types, as in a batch_view */
    const char *insert; /* followed by a SELECT of the whole batch */
    const char *change; /* or else a whole statement, which may bind one row of integers */
} shapes[ROW_TYPES] = {
    [ROW_META_TEXT] = {"tt", .insert = "REPLACE INTO meta"},
    [ROW_META_NUMBER] = {"ti", .insert = "REPLACE INTO meta"},
    [ROW_PROCESS] = {"iiitiii", .insert = "REPLACE INTO processes"},
    [ROW_THREAD] = {"iiit", .insert = "REPLACE INTO threads"},
    [ROW_NOTE] = {"it", .insert = "INSERT OR FAIL INTO notes"},
    [ROW_MODULE] = {"itt", .insert = "INSERT OR FAIL INTO modules"},
    [ROW_STACK] = {"it", .insert = "INSERT OR FAIL INTO stacks"},
    [ROW_TIMELINE] = {"iiiii", .insert = "REPLACE INTO timeline"},
    [ROW_TIMELINE_DROP] = {"ii",
                           .change = "DELETE FROM timeline WHERE process_id = ? AND time_ns = ?"},
    [ROW_HOOK] = {"iitti", .insert = "REPLACE INTO hook_rows"},
    [ROW_NAME] = {"it", .insert = "INSERT OR FAIL INTO names"},
    [ROW_LOCATION] = {"iii", .insert = "INSERT OR FAIL INTO locations"},
    [ROW_FRAME] = {"iiiiii", .insert = "REPLACE INTO location_frames"},
    [ROW_NODE] = {"iii", .insert = "INSERT OR FAIL INTO stack_nodes"},
    [ROW_TOTAL] = {"iitiiiiiiiii", .insert = "REPLACE INTO total_rows"},
    [ROW_SITE] = {"iiiiiiiiiiii", .insert = "REPLACE INTO site_rows"},
    [ROW_CALL] = {"iiittiiir", .insert = "INSERT OR FAIL INTO calls"},
    [ROW_BLOCK] = {"iiiiii", .insert = "INSERT OR FAIL INTO block_rows"},
    [ROW_BLOCK_RANGE] = {"iii",
                         .change =
                             "UPDATE block_rows SET address = ?2, size = ?3 WHERE rowid = ?1"},
    /* Always a conflict: unlike an UPDATE, this takes the whole batch in one pass. */
    [ROW_BLOCK_FREE] = {"iii", .change =
                                   "INSERT INTO block_rows (rowid, alloc_ns, free_call_id)"
                                   " SELECT c0, c1, c2 FROM batch WHERE true ON CONFLICT DO UPDATE"
                                   " SET lifetime_ns = excluded.alloc_ns - alloc_ns,"
                                   " free_call_id = excluded.free_call_id"},
    [ROW_UNMATCHED] = {"iii", .insert = "INSERT OR FAIL INTO unmatched_rows"},
};

struct store {
    sqlite3 *db;
    int fd;
    char *path;
    sqlite3_stmt *statements[ROW_TYPES];
    struct batch_view view;
};

size_t store_row_cells(enum row_type type)
{
    return strlen(shapes[type].cells);
}

void store_free_batch(const struct batch *batch)
{
    const char *cells = shapes[batch->type].cells;
    size_t width = strlen(cells);
    for (size_t column = 0; column < width; column++)
        for (size_t row = 0; cells[column] == 't' && row < batch->rows; row++)
            if (batch->cells[row * width + column] != CELL_NULL)
                free((void *)batch->cells[row * width + column]);
    free(batch->cells);
}

static bool failed(struct store *store, struct error *error)
{
    int code = sqlite3_errcode(store->db), cause = sqlite3_system_errno(store->db);
    if (code == SQLITE_FULL || (code == SQLITE_IOERR && cause == ENOSPC))
        return FAIL(error,
                    "cannot write %s: the disk is full; record elsewhere with -o, or record less "
                    "with --min-lifetime or --sample",
                    store->path);
    return FAIL(error, "cannot write %s: %s", store->path,
                code == SQLITE_IOERR && cause ? strerror(cause) : sqlite3_errmsg(store->db));
}

static bool run(struct store *store, const char *sql, struct error *error)
{
    return sqlite3_exec(store->db, sql, NULL, NULL, NULL) == SQLITE_OK || failed(store, error);
}

static bool open_database(struct store *store, const char *real_path, struct error *error)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOFOLLOW | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(real_path, &store->db, flags, NULL) != SQLITE_OK)
        return failed(store, error);
    struct stat created, opened;
    if (fstat(store->fd, &created) != 0 || lstat(real_path, &opened) != 0 ||
        created.st_ino != opened.st_ino)
        return FAIL(error, "%s was replaced as it was being created", store->path);
    sqlite3_busy_timeout(store->db, READER_PATIENCE_MS);
    return writer_rows_register(store->db, &store->view) == SQLITE_OK || failed(store, error);
}

struct store *store_open(const char *path, bool force, bool many_rows, struct error *error)
{
    AUTO_FREE char *real_path = NULL;
    int fd = writer_file_create(path, force, &real_path, error);
    if (fd < 0)
        return NULL;
    struct store *store = xcalloc(1, sizeof *store);
    store->fd = fd;
    store->path = xstrdup(path);
    /* Without syncs a trace survives our crash, though perhaps not the machine's. */
    AUTO_FREE char *setup = xformat(
        "PRAGMA page_size = %d; PRAGMA synchronous = OFF; PRAGMA cache_size = -4096;"
        "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = OFF;"
        "BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d; %s; COMMIT;"
        "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 100;",
        many_rows ? 16384 : 4096, SCHEMA_APPLICATION_ID, SCHEMA_VERSION, schema_statements());
    if (open_database(store, real_path, error) && run(store, setup, error))
        return store;
    store_close(store);
    unlink(real_path);
    return NULL;
}

void store_close(struct store *store)
{
    for (int type = 0; type < ROW_TYPES; type++)
        sqlite3_finalize(store->statements[type]);
    sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    /* Out of WAL mode the file opens in a read-only folder. SQLite does not wait for this lock. */
    sqlite3_busy_timeout(store->db, 0);
    int64_t deadline = clock_now() + READER_PATIENCE_MS * MILLISECOND;
    while (sqlite3_exec(store->db, "PRAGMA journal_mode = DELETE", NULL, NULL, NULL) ==
               SQLITE_BUSY &&
           clock_now() < deadline)
        clock_sleep(5 * MILLISECOND);
    sqlite3_close(store->db);
    close(store->fd);
    free(store->path);
    free(store);
}

static sqlite3_stmt *statement_for(struct store *store, enum row_type type)
{
    if (store->statements[type])
        return store->statements[type];
    const struct row_shape *shape = &shapes[type];
    sqlite3_str *text = sqlite3_str_new(store->db);
    sqlite3_str_appendall(text, shape->insert ? shape->insert : shape->change);
    for (int column = 0; shape->insert && shape->cells[column]; column++)
        sqlite3_str_appendf(text, "%s c%d", column ? "," : " SELECT", column);
    sqlite3_str_appendall(text, shape->insert ? " FROM batch" : "");
    char *sql = sqlite3_str_finish(text);
    sqlite3_prepare_v3(store->db, sql, -1, SQLITE_PREPARE_PERSISTENT, &store->statements[type],
                       NULL);
    sqlite3_free(sql);
    return store->statements[type];
}

static bool step(struct store *store, sqlite3_stmt *statement, struct error *error)
{
    bool done = sqlite3_step(statement) == SQLITE_DONE || failed(store, error);
    sqlite3_reset(statement);
    return done;
}

bool store_batch(struct store *store, const struct batch *batch, struct error *error)
{
    if (sqlite3_get_autocommit(store->db) && !run(store, "BEGIN IMMEDIATE", error))
        return false;
    sqlite3_stmt *statement = statement_for(store, batch->type);
    if (!statement)
        return failed(store, error);
    const struct row_shape *shape = &shapes[batch->type];
    size_t width = store_row_cells(batch->type);
    store->view =
        (struct batch_view){shape->cells, batch->cells, batch->cells + batch->rows * width};
    if (!sqlite3_bind_parameter_count(statement))
        return step(store, statement, error);
    for (const int64_t *cell = batch->cells; cell < store->view.end;) {
        for (int index = 1; index <= (int)width; index++)
            sqlite3_bind_int64(statement, index, *cell++);
        if (!step(store, statement, error))
            return false;
    }
    return true;
}

static int read_size(void *size, int columns, char **values, char **names)
{
    (void)columns, (void)names;
    *(int64_t *)size = atoll(values[0]);
    return 0;
}

bool store_commit(struct store *store, int64_t *size, struct error *error)
{
    sqlite3_exec(store->db,
                 "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
                 read_size, size, NULL);
    return sqlite3_get_autocommit(store->db) || run(store, "COMMIT", error);
}
