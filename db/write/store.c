#include "db/write/store.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/memory.h"
#include "db/schema.h"
#include "db/series.h"
#include "db/write/carry.h"
#include "db/write/file.h"
#include "db/write/staging.h"

enum { READER_PATIENCE_MS = 2000, CHECKPOINT_PATIENCE_MS = 50 };
enum { LEAST_STAGED_ROWS = 2048, MOST_HELD_ROWS = 1 << 17 };

struct store {
    sqlite3 *db;
    int fd;
    char *path, *real_path;
    off_t file_size; /* when it was last looked at; we never make it smaller */
    bool many_rows;
    bool is_tuned;             /* the connection has its settings */
    const struct batch *shown; /* to the statement that is running */
    struct table_state {
        sqlite3_stmt *statement;
        sqlite3_stmt *append; /* leaves the ids to SQLite, which spares a search for each row */
        int64_t highest_id;   /* in this file, if its ids ascend or it is large; -1 if unknown */
        struct batch held;    /* rows that must not be stored before those that are staged */
    } tables[ROW_TYPE_COUNT];
    struct staging *staging; /* NULL until a large batch comes */
};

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

static bool open_database(struct store *store, struct error *error)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOFOLLOW | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(store->real_path, &store->db, flags, NULL) != SQLITE_OK)
        return failed(store, error);
    struct stat created, opened;
    if (fstat(store->fd, &created) != 0 || lstat(store->real_path, &opened) != 0 ||
        created.st_ino != opened.st_ino)
        return FAIL(error, "%s was replaced as it was being created", store->path);
    sqlite3_busy_timeout(store->db, READER_PATIENCE_MS);
    store->is_tuned = false;
    return batch_register_table(store->db, &store->shown) == SQLITE_OK || failed(store, error);
}

/* Without syncs a trace survives our crash, though perhaps not the machine's. */
static bool tune(struct store *store, struct error *error)
{
    return store->is_tuned ||
           (store->is_tuned =
                run(store,
                    "PRAGMA synchronous = OFF; PRAGMA cache_size = -4096;"
                    "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = OFF;"
                    "PRAGMA wal_autocheckpoint = 100; PRAGMA journal_size_limit = 33554432;",
                    error));
}

static void discard(struct store *store)
{
    unlink(store->real_path);
    store_close(store);
}

/* A file with empty tables, and no log yet. */
static struct store *create(const char *path, bool force, bool many_rows, struct error *error)
{
    char *real_path = NULL;
    int fd = writer_file_create(path, force, &real_path, error);
    if (fd < 0)
        return NULL;
    struct store *store = xcalloc(1, sizeof *store);
    *store = (struct store){
        .fd = fd, .path = xstrdup(path), .real_path = real_path, .many_rows = many_rows};
    for (enum row_type type = 0; type < ROW_TYPE_COUNT; type++)
        store->tables[type].held.type = type;
    AUTO_FREE char *setup = xformat(
        "PRAGMA page_size = %d; PRAGMA journal_mode = MEMORY;"
        "BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d; %s; COMMIT;",
        many_rows ? 16384 : 4096, SCHEMA_APPLICATION_ID, SCHEMA_VERSION, schema_statements());
    if (open_database(store, error) && tune(store, error) && run(store, setup, error))
        return store;
    discard(store);
    return NULL;
}

static bool start_log(struct store *store, struct error *error)
{
    return run(store, "PRAGMA journal_mode = WAL", error);
}

struct store *store_open(const char *path, bool force, bool many_rows, struct error *error)
{
    struct store *store = create(path, force, many_rows, error);
    if (!store || start_log(store, error))
        return store;
    discard(store);
    return NULL;
}

static void roll_back(struct store *store)
{
    sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    staging_end_transaction(store->staging, store->db);
    for (int type = 0; type < ROW_TYPE_COUNT; type++)
        batch_clear(&store->tables[type].held);
}

void store_close(struct store *store)
{
    for (int type = 0; type < ROW_TYPE_COUNT; type++) {
        sqlite3_finalize(store->tables[type].statement);
        sqlite3_finalize(store->tables[type].append);
    }
    roll_back(store);
    staging_free(store->staging);
    /*
     * A file that has left WAL mode can be opened in a read-only folder. Leaving takes a lock that
     * SQLite does not wait for, so a reader that is in the way is waited for here.
     */
    sqlite3_busy_timeout(store->db, 0);
    int64_t deadline = clock_now() + READER_PATIENCE_MS * MILLISECOND;
    while (sqlite3_exec(store->db, "PRAGMA journal_mode = DELETE", NULL, NULL, NULL) ==
               SQLITE_BUSY &&
           clock_now() < deadline)
        clock_sleep(5 * MILLISECOND);
    sqlite3_close(store->db);
    close(store->fd);
    free(store->path);
    free(store->real_path);
    free(store);
}

static void forget_highest_ids(struct store *store)
{
    for (int type = 0; type < ROW_TYPE_COUNT; type++)
        store->tables[type].highest_id = -1;
}

void store_undo(struct store *store)
{
    roll_back(store);
    forget_highest_ids(store);
}

/* SQLite names its side files after the database, so it must be closed to be renamed. */
static bool publish(struct store *store, struct error *error)
{
    sqlite3_close(store->db);
    store->db = NULL;
    AUTO_FREE char *draft = xstrdup(store->real_path);
    store->path[strlen(store->path) - strlen(SERIES_DRAFT_SUFFIX)] = '\0';
    store->real_path[strlen(draft) - strlen(SERIES_DRAFT_SUFFIX)] = '\0';
    futimens(store->fd, NULL);
    if (rename(draft, store->real_path) != 0)
        return FAIL(error, "cannot rename %s: %s", draft, strerror(errno));
    return open_database(store, error);
}

enum store_rotation store_rotate(struct store **store, const char *path,
                                 const struct rotation *rotation, struct error *error)
{
    struct store *old = *store;
    AUTO_FREE char *draft = xformat("%s" SERIES_DRAFT_SUFFIX, path);
    struct store *new = create(draft, false, old->many_rows, error);
    if (!new)
        return STORE_STAYED;
    if (!(carry_over(new->db, old->real_path, rotation) == SQLITE_OK || failed(new, error)) ||
        !start_log(new, error) ||
        !run(old, "REPLACE INTO meta VALUES ('ended', '" SERIES_ROTATED "')", error)) {
        discard(new);
        return STORE_STAYED;
    }
    store_close(old);
    *store = new;
    forget_highest_ids(new);
    return publish(new, error) ? STORE_ROTATED : STORE_BROKEN;
}

static int read_number(void *number, int columns, char **values, char **names)
{
    (void)columns, (void)names;
    *(int64_t *)number = atoll(values[0]);
    return 0;
}

static void append_column_names(sqlite3_str *sql, const struct column *first)
{
    for (const struct column *column = first; column->name; column++)
        sqlite3_str_appendf(sql, "%s%s", column == first ? "(" : ", ", column->name);
    sqlite3_str_appendall(sql, ")");
}

/* The statement that stores the shown batch, from its column `first` on. NULL on failure. */
static sqlite3_stmt *prepare(struct store *store, const struct table *table, int first)
{
    sqlite3_str *sql = sqlite3_str_new(store->db);
    sqlite3_str_appendall(sql, "WITH batch ");
    append_column_names(sql, &table->columns[first]);
    for (int i = first; table->columns[i].name; i++)
        sqlite3_str_appendf(sql, "%s c%d", i == first ? " AS (SELECT" : ",", i);
    sqlite3_str_appendall(sql, " FROM shown_batch) ");
    if (table->change) {
        sqlite3_str_appendall(sql, table->change);
    } else {
        /* OR FAIL spares SQLite a journal for undoing half a statement. */
        sqlite3_str_appendf(sql, "INSERT OR %s INTO %s ", table->replace ? "REPLACE" : "FAIL",
                            table->replace ? table->replace : table->insert);
        append_column_names(sql, &table->columns[first]);
        sqlite3_str_appendall(sql, " SELECT * FROM batch");
    }
    char *text = sqlite3_str_finish(sql);
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v3(store->db, text, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL);
    sqlite3_free(text);
    return statement;
}

/* Whether the rows have the very ids that SQLite would give them. Updates `*highest_id`. */
static bool continues_table(const struct batch *batch, int64_t *highest_id)
{
    const struct table *table = table_of(batch->type);
    bool continues = table->ids_ascend;
    for (size_t i = 0; (table->ids_ascend || table->is_large) && i < batch->count; i++) {
        int64_t id = *(const int64_t *)(batch->rows + i * table->row_size);
        continues &= id == *highest_id + 1;
        *highest_id = id > *highest_id ? id : *highest_id;
    }
    return continues;
}

static bool find_highest_id(struct store *store, enum row_type type, struct error *error)
{
    int64_t *highest_id = &store->tables[type].highest_id;
    if (*highest_id >= 0 || !(table_of(type)->ids_ascend || table_of(type)->is_large))
        return true;
    AUTO_FREE char *sql = xformat("SELECT ifnull(max(rowid), 0) FROM %s", table_name(type));
    return sqlite3_exec(store->db, sql, read_number, highest_id, NULL) == SQLITE_OK ||
           failed(store, error);
}

static bool store_directly(struct store *store, const struct batch *batch, struct error *error)
{
    struct table_state *state = &store->tables[batch->type];
    bool appends = continues_table(batch, &state->highest_id);
    sqlite3_stmt **statement = appends ? &state->append : &state->statement;
    if (!*statement && !(*statement = prepare(store, table_of(batch->type), appends ? 1 : 0)))
        return failed(store, error);
    store->shown = batch;
    bool done = sqlite3_step(*statement) == SQLITE_DONE || failed(store, error);
    sqlite3_reset(*statement);
    return done;
}

static bool store_staged(struct store *store, struct error *error)
{
    if (staging_has_rows(store->staging) && staging_copy(store->staging, store->db) != SQLITE_OK)
        return failed(store, error);
    for (int type = 0; type < ROW_TYPE_COUNT; type++) {
        struct batch *held = &store->tables[type].held;
        if (held->count && !store_directly(store, held, error))
            return false;
        batch_clear(held);
    }
    return true;
}

/* Stages the rows that are new, and holds the others. */
static void stage(struct store *store, const struct batch *batch)
{
    const struct table *table = table_of(batch->type);
    struct table_state *state = &store->tables[batch->type];
    for (size_t i = 0; i < batch->count; i++) {
        const char *row = batch->rows + i * table->row_size;
        int64_t id = *(const int64_t *)row;
        /* SQLite gives a bare rowid anew as it copies, so no row may be missing before it. */
        bool is_new = table->has_bare_rowid ? id == state->highest_id + 1 && !state->held.count
                                            : table->is_large && id > state->highest_id;
        if (!is_new || !staging_add(store->staging, batch->type, row))
            batch_add(&state->held, row);
        if (table->is_large && id > state->highest_id)
            state->highest_id = id;
    }
}

static bool goes_through_staging(struct store *store, const struct batch *batch)
{
    const struct table *table = table_of(batch->type);
    if (staging_has_rows(store->staging))
        return table->is_large || table->changes_large;
    if (!table->is_large || batch->count < LEAST_STAGED_ROWS)
        return false;
    return store->staging || (store->staging = staging_new(store->db));
}

bool store_batch(struct store *store, const struct batch *batch, struct error *error)
{
    if (sqlite3_get_autocommit(store->db) &&
        !(tune(store, error) && run(store, "BEGIN IMMEDIATE", error)))
        return false;
    if (!find_highest_id(store, batch->type, error))
        return false;
    if (!goes_through_staging(store, batch))
        return store_directly(store, batch, error);
    stage(store, batch);
    bool may_wait = staging_has_rows(store->staging) && !staging_is_nearly_full(store->staging) &&
                    store->tables[batch->type].held.count < MOST_HELD_ROWS;
    return may_wait || store_staged(store, error);
}

bool store_commit(struct store *store, struct error *error)
{
    if (sqlite3_get_autocommit(store->db))
        return true;
    if (!store_staged(store, error) || !run(store, "COMMIT", error))
        return false;
    staging_end_transaction(store->staging, store->db);
    return true;
}

/* By SQLite's own descriptor, since the file may have been renamed. */
static int64_t log_size(struct store *store)
{
    sqlite3_file *log = NULL;
    sqlite3_int64 size = 0;
    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
    if (log && log->pMethods)
        log->pMethods->xFileSize(log, &size);
    return size;
}

struct store_size store_measure(struct store *store, int64_t limit)
{
    struct store_size size = {.log = log_size(store)};
    sqlite3_exec(store->db,
                 "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
                 read_number, &size.database, NULL);
    /* The log is normally kept for reuse, which is faster. Near the limit, its room is needed. */
    if (limit && size.database + size.log >= limit / 2) {
        sqlite3_busy_timeout(store->db,
                             size.database + size.log < limit ? 0 : CHECKPOINT_PATIENCE_MS);
        sqlite3_wal_checkpoint_v2(store->db, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
        sqlite3_busy_timeout(store->db, READER_PATIENCE_MS);
        size.log = log_size(store);
    }
    return size;
}

bool store_still_exists(struct store *store, struct error *error)
{
    struct stat status;
    if (fstat(store->fd, &status) != 0)
        return true;
    bool shrank = status.st_size < store->file_size;
    store->file_size = status.st_size;
    return (status.st_nlink > 0 && !shrank) ||
           FAIL(error,
                "%s was %s while it was being recorded, so there is no trace; end a recording with "
                "'alloctrace stop' before removing its file",
                store->path, shrank ? "truncated" : "deleted");
}
