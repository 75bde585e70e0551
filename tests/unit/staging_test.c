/* Rows that reach a trace through staged pages must equal those that SQLite is given one by one. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/memory.h"
#include "db/write/writer.h"
#include "tests/unit/seeded.h"

/* Of any width and either sign, so that each of SQLite's integer sizes and its edges occur. */
static int64_t any_integer(uint64_t *seed)
{
    uint64_t bits = seeded_below(seed, 3) ? seeded_below(seed, UINT64_MAX) : UINT64_MAX;
    int64_t value = (int64_t)(bits >> 1 >> seeded_below(seed, 64));
    return (seeded_below(seed, 2) ? value : ~value) ^ (int64_t)seeded_below(seed, 2);
}

static void put_rows(struct writer *writer, uint64_t *seed, int64_t id)
{
    static const char *const apis[] = {
        "malloc", "", "a::name::that::is::too::long::for::a::staged::row::and::so::is::held"};
    WRITER_PUT(writer, block_row, .rowid = id, .call_id = any_integer(seed),
               .address = any_integer(seed), .size = any_integer(seed), .alloc_ns = id,
               .lifetime_ns = BLOCK_LIVE_LIFETIME, .free_call_id = BLOCK_LIVE_CALL);
    int64_t earlier = 1 + (int64_t)seeded_below(seed, (uint64_t)id);
    WRITER_PUT(writer, block_free_row, .block_id = earlier, .free_ns = id, .free_call_id = id);
    WRITER_PUT(writer, call_row, .id = id, .kind = "heap", .api = apis[id % 1000 ? id % 2 : 2],
               .stack_id = id % 3, .base = any_integer(seed), .weight = (double)(id % 7) / 2);
    WRITER_PUT(writer, site_row, .id = id % 2 ? id : earlier, .count = id,
               .bytes = any_integer(seed));
    WRITER_PUT(writer, stack_row, .id = id ^ 1, .cut = id % 5 ? NULL : "depth");
}

/* Returns the path. With few rows in each commit, none is staged. */
static char *write_trace(int64_t rows, int64_t rows_in_a_commit)
{
    struct error error;
    uint64_t seed = (uint64_t)rows;
    char *path = xformat("%s/staging_test.%d.%ld.db", P_tmpdir, getpid(), rows_in_a_commit);
    struct writer *writer = writer_new();
    assert_true(writer_open(writer, path, true, true, &error));
    for (int64_t id = 1; id <= rows; id++) {
        put_rows(writer, &seed, id);
        if (id % rows_in_a_commit == 0 || id == rows)
            writer_commit(writer);
    }
    assert_true(writer_close(writer, &error));
    return path;
}

static int64_t number_of(sqlite3 *db, char *sql)
{
    sqlite3_stmt *statement;
    assert_int_equal(sqlite3_prepare_v2(db, sql, -1, &statement, NULL), SQLITE_OK);
    sqlite3_step(statement);
    int64_t number = sqlite3_column_int64(statement, 0);
    assert_int_equal(sqlite3_finalize(statement), SQLITE_OK);
    free(sql);
    return number;
}

static void assert_stored_alike(int64_t rows, int64_t rows_in_a_commit)
{
    static const char *const tables[] = {"block_rows", "calls", "site_rows", "stacks"};
    AUTO_FREE char *staged = write_trace(rows, rows_in_a_commit);
    AUTO_FREE char *plain = write_trace(rows, 1000);
    sqlite3 *db;
    assert_int_equal(sqlite3_open(staged, &db), SQLITE_OK);
    number_of(db, xformat("ATTACH '%s' AS plain", plain));
    assert_true(
        number_of(db, xstrdup("SELECT integrity_check = 'ok' FROM pragma_integrity_check")));
    assert_int_equal(number_of(db, xstrdup("SELECT count(*) FROM main.block_rows")), rows);
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        assert_int_equal(number_of(db, xformat("SELECT count(*) FROM main.%s", tables[i])),
                         number_of(db, xformat("SELECT count(*) FROM plain.%s", tables[i])));
        assert_int_equal(number_of(db, xformat("SELECT count(*) FROM (SELECT rowid, * FROM main.%s "
                                               "EXCEPT SELECT rowid, * FROM plain.%s)",
                                               tables[i], tables[i])),
                         0);
    }
    sqlite3_close(db);
    unlink(staged);
    unlink(plain);
}

static void commits_of_a_few_batches(void **state)
{
    (void)state;
    assert_stored_alike(20000, 4100);
}

static void one_commit_that_fills_the_pages(void **state)
{
    (void)state;
    assert_stored_alike(200000, 200000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(commits_of_a_few_batches),
                                       cmocka_unit_test(one_commit_that_fills_the_pages)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
