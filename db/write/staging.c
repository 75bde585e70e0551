#include "db/write/staging.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "db/write/pages.h"

#pragma weak sqlite3_serialize
#pragma weak sqlite3_deserialize

/* What is attached stays so until the transaction ends, and SQLite allows ten. */
enum { MOST_ATTACHED = 10, PAGES_FOR_A_BATCH = 16 };

struct staging {
    struct pages pages;
    uint32_t empty_count; /* of pages, while there are no rows */
    struct page_tree trees[ROW_TYPE_COUNT];
    int attached;
};

static int run_formatted(sqlite3 *db, char *sql)
{
    int code = sqlite3_exec(db, sql, NULL, NULL, NULL);
    free(sql);
    return code;
}

static int create_in(void *db, int columns, char **values, char **names)
{
    (void)columns, (void)names;
    return sqlite3_exec(db, values[0], NULL, NULL, NULL);
}

/* Has SQLite itself make the first page. Each new table takes the next page for its root. */
static bool make_empty_tables(struct staging *staging, sqlite3 *db, sqlite3 *empty)
{
    bool ok = run_formatted(empty, xformat("PRAGMA auto_vacuum = NONE; PRAGMA page_size = %d",
                                           PAGES_SIZE)) == SQLITE_OK;
    uint32_t count = 1;
    for (enum row_type type = 0; ok && type < ROW_TYPE_COUNT; type++) {
        if (!table_of(type)->is_large)
            continue;
        AUTO_FREE char *sql =
            xformat("SELECT sql FROM main.sqlite_master WHERE name = '%s'", table_name(type));
        ok = sqlite3_exec(db, sql, create_in, empty, NULL) == SQLITE_OK;
        staging->trees[type].root = ++count;
    }
    sqlite3_int64 size = 0;
    unsigned char *bytes = ok ? sqlite3_serialize(empty, "main", &size, 0) : NULL;
    ok = bytes && size == (sqlite3_int64)count * PAGES_SIZE;
    if (ok)
        memcpy(staging->pages.bytes, bytes, (size_t)size);
    sqlite3_free(bytes);
    staging->pages.count = staging->empty_count = count;
    return ok;
}

struct staging *staging_new(sqlite3 *db)
{
    if (!sqlite3_deserialize)
        return NULL;
    struct staging *staging = xcalloc(1, sizeof *staging);
    staging->pages.bytes = xcalloc(PAGES_MOST, PAGES_SIZE);
    sqlite3 *empty = NULL;
    bool ok =
        sqlite3_open(":memory:", &empty) == SQLITE_OK && make_empty_tables(staging, db, empty);
    sqlite3_close(empty);
    if (ok)
        return staging;
    staging_free(staging);
    return NULL;
}

void staging_free(struct staging *staging)
{
    if (staging)
        free(staging->pages.bytes);
    free(staging);
}

bool staging_add(struct staging *staging, enum row_type type, const char *row)
{
    return staging->attached < MOST_ATTACHED &&
           pages_add_row(&staging->pages, &staging->trees[type], table_of(type), row);
}

bool staging_has_rows(const struct staging *staging)
{
    return staging && staging->pages.count > staging->empty_count;
}

bool staging_is_nearly_full(const struct staging *staging)
{
    return staging && staging->pages.count + PAGES_FOR_A_BATCH > PAGES_MOST;
}

static void drop_rows(struct staging *staging)
{
    for (enum row_type type = 0; type < ROW_TYPE_COUNT; type++)
        staging->trees[type].leaf = 0;
    staging->pages.count = staging->empty_count;
}

/* The pages are used again while they are still attached, but under that name are never read. */
int staging_copy(struct staging *staging, sqlite3 *db)
{
    for (enum row_type type = 0; type < ROW_TYPE_COUNT; type++)
        if (staging->trees[type].leaf)
            pages_finish(&staging->pages, &staging->trees[type]);
    AUTO_FREE char *name = xformat("staged%d", staging->attached);
    int code = run_formatted(db, xformat("ATTACH ':memory:' AS %s", name));
    if (code != SQLITE_OK)
        return code;
    staging->attached++;
    sqlite3_int64 size = (sqlite3_int64)staging->pages.count * PAGES_SIZE;
    code = sqlite3_deserialize(db, name, staging->pages.bytes, size, size,
                               SQLITE_DESERIALIZE_READONLY);
    /* SQLite copies whole records only for a statement of just this form. */
    for (enum row_type type = 0; code == SQLITE_OK && type < ROW_TYPE_COUNT; type++)
        if (staging->trees[type].leaf)
            code = run_formatted(db, xformat("INSERT OR ROLLBACK INTO main.%s SELECT * FROM %s.%s",
                                             table_name(type), name, table_name(type)));
    drop_rows(staging);
    return code;
}

void staging_end_transaction(struct staging *staging, sqlite3 *db)
{
    if (!staging)
        return;
    drop_rows(staging);
    while (staging->attached > 0)
        run_formatted(db, xformat("DETACH staged%d", --staging->attached));
}
