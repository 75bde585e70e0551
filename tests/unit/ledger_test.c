/* Random events go through a ledger into a real trace, which must agree with a naive model. */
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
#include "tests/unit/seeded.h"
#include "tracer/recorder/ledger/ledger.h"
#include "tracer/recorder/ledger/timeline.h"

enum { ADDRESSES = 300, STACKS = 7, THREADS = 3, PAGE = 4096, BASE = 1 << 20 };

static const char *const apis[] = {"any"};
static char *path;
static struct ledger_shared shared;
static struct ledger ledger;
static struct ledger_thread threads[THREADS];
static int64_t now;
static sqlite3 *db;

static struct model {
    struct {
        int64_t size, time;
        uint32_t stack; /* 0 if it is free */
    } blocks[ADDRESSES];
    struct {
        int64_t count, bytes, live, peak, max;
    } sites[STACKS + 1];
    int64_t live, peak, unmatched, rows;
} model;

static void begin(enum kind kind, int64_t min_lifetime)
{
    struct error error;
    path = xformat("%s/ledger_test.%d.db", P_tmpdir, getpid());
    shared = (struct ledger_shared){
        .log.writer = writer_new(), .apis = apis, .min_lifetime = min_lifetime};
    assert_true(writer_open(shared.log.writer, path, true, false, &error));
    ledger_init(&ledger, &shared, 1, kind);
    for (uint32_t i = 0; i < THREADS; i++)
        threads[i] = (struct ledger_thread){.id = i + 1};
    model = (struct model){0};
    now = 0;
}

static void commit(void)
{
    ledger_flush(&ledger, now);
    block_log_flush_ripe(&shared.log, 0);
    writer_commit(shared.log.writer);
}

static void finish(void)
{
    struct error error;
    ledger_finish(&ledger);
    block_log_destroy(&shared.log);
    writer_commit(shared.log.writer);
    assert_true(writer_close(shared.log.writer, &error));
    sqlite3_close(db);
    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    sqlite3_exec(db, "BEGIN; SELECT * FROM meta", NULL, NULL, NULL);
    unlink(path);
    free(path);
}

static int64_t ask(const char *sql, int64_t parameter)
{
    sqlite3_stmt *statement;
    assert_int_equal(sqlite3_prepare_v2(db, sql, -1, &statement, NULL), SQLITE_OK);
    sqlite3_bind_int64(statement, 1, parameter);
    int64_t value = sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_finalize(statement);
    return value;
}

static struct ledger_call call_by(uint64_t thread, uint32_t stack)
{
    return (struct ledger_call){.thread = &threads[thread], .time = ++now, .stack = stack};
}

static void model_alloc(size_t index, uint32_t stack, int64_t size)
{
    model.blocks[index].stack = stack;
    model.blocks[index].size = size;
    model.blocks[index].time = now;
    model.sites[stack].bytes += size;
    model.sites[stack].live += size;
    model.live += size;
    model.rows++;
    if (model.sites[stack].live > model.sites[stack].max)
        model.sites[stack].max = model.sites[stack].live;
    if (model.live > model.peak)
        for (int i = 0; i <= STACKS; i++)
            model.sites[i].peak = model.sites[i].live;
    model.peak = model.live > model.peak ? model.live : model.peak;
}

static bool model_free(size_t index)
{
    uint32_t stack = model.blocks[index].stack;
    if (!stack)
        return false;
    model.sites[stack].live -= model.blocks[index].size;
    model.live -= model.blocks[index].size;
    model.rows -= now - model.blocks[index].time < shared.min_lifetime;
    model.blocks[index].stack = 0;
    return true;
}

static void assert_sites_match(void)
{
    for (int stack = 1; stack <= STACKS; stack++) {
#define SITE(column) ask("SELECT " column " FROM sites WHERE stack_id = ?", stack)
        assert_int_equal(SITE("count"), model.sites[stack].count);
        assert_int_equal(SITE("bytes"), model.sites[stack].bytes);
        assert_int_equal(SITE("live_bytes"), model.sites[stack].live);
        assert_int_equal(SITE("peak_bytes"), model.sites[stack].peak);
        assert_int_equal(SITE("max_bytes"), model.sites[stack].max);
        assert_int_equal(
            ask("SELECT sum(size) FROM blocks WHERE stack_id = ? AND free_ns IS NULL", stack),
            model.sites[stack].live);
    }
    assert_int_equal(ask("SELECT peak_bytes FROM totals", 0), model.peak);
}

static void play_heap(uint64_t seed, int64_t min_lifetime)
{
    begin(KIND_HEAP, min_lifetime);
    for (int step = 0; step < 20000; step++) {
        size_t index = seeded_below(&seed, ADDRESSES);
        uint32_t stack = 1 + (uint32_t)seeded_below(&seed, STACKS);
        struct ledger_call call = call_by(seeded_below(&seed, THREADS), stack);
        uint64_t address = BASE + 16 * index, size = seeded_below(&seed, 1000);
        if (!model.blocks[index].stack && seeded_below(&seed, 10)) {
            ledger_alloc(&ledger, &call, address, size);
        } else if (seeded_below(&seed, 3)) {
            ledger_free(&ledger, &call, address, 0);
            model.unmatched += !model_free(index);
            continue;
        } else {
            bool fails = seeded_below(&seed, 4) == 0;
            ledger_resize_begin(&ledger, &call, address, 0);
            ledger_resize_end(&ledger, &call, !fails, fails ? 0 : address, size);
            if (fails)
                continue;
            model.unmatched += !model_free(index);
        }
        model_alloc(index, stack, (int64_t)size);
        model.sites[stack].count++;
        if (seeded_below(&seed, 500) == 0)
            commit();
    }
    finish();
    assert_sites_match();
    assert_int_equal(ask("SELECT unmatched_frees FROM totals", 0), model.unmatched);
    assert_int_equal(ask("SELECT count(*) FROM blocks", 0), model.rows);
}

static void frees_pair_with_their_blocks(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 5; seed++)
        play_heap(seed, 0);
}

static void min_lifetime_drops_rows_and_no_totals(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 5; seed++)
        play_heap(seed, 200);
}

static void ranges_are_mapped_over_and_unmapped_in_part(void **state)
{
    (void)state;
    for (uint64_t run = 1, seed = 1; run <= 6; run++) {
        begin(KIND_MMAP, run % 2 ? 0 : 50);
        for (int step = 0; step < 3000; step++) {
            size_t first = seeded_below(&seed, ADDRESSES - 20), pages = 1 + seeded_below(&seed, 20);
            uint32_t stack = 1 + (uint32_t)seeded_below(&seed, STACKS);
            struct ledger_call call = call_by(0, stack);
            bool maps = seeded_below(&seed, 2);
            (maps ? ledger_alloc : ledger_free)(&ledger, &call, BASE + first * PAGE, pages * PAGE);
            for (size_t i = 0; i < pages; i++)
                model_free(first + i);
            for (size_t i = 0; maps && i < pages; i++)
                model_alloc(first + i, stack, PAGE);
            model.sites[stack].count += maps;
            if (seeded_below(&seed, 100) == 0)
                commit();
        }
        finish();
        assert_sites_match();
        for (int64_t i = 0; i < ADDRESSES; i++)
            assert_int_equal(ask("SELECT sum(stack_id) FROM blocks WHERE free_ns IS NULL AND "
                                 "? BETWEEN address AND address + size - 1",
                                 BASE + i * PAGE),
                             model.blocks[i].stack);
    }
}

static void an_address_is_reused_while_its_realloc_is_under_way(void **state)
{
    (void)state;
    begin(KIND_HEAP, 0);
    struct ledger_call call = call_by(0, 1);
    ledger_alloc(&ledger, &call, BASE, 10);
    call = call_by(0, 2);
    ledger_resize_begin(&ledger, &call, BASE, 0);
    call = call_by(1, 3);
    ledger_alloc(&ledger, &call, BASE, 20);
    call = call_by(0, 2);
    ledger_resize_end(&ledger, &call, true, BASE + PAGE, 30);
    assert_int_equal(ledger.reused, 0);
    finish();
    assert_int_equal(ask("SELECT free_ns FROM blocks WHERE size = 10 AND free_thread_id = 1", 0),
                     2);
    assert_int_equal(ask("SELECT live_bytes + unmatched_frees FROM totals", 0), 50);
}

static void a_pool_frees_just_its_own_blocks(void **state)
{
    (void)state;
    uint64_t seed = 1, pool_of[ADDRESSES] = {0};
    begin(KIND_HEAP, 0);
    for (int step = 0; step < 20000; step++) {
        size_t index = seeded_below(&seed, ADDRESSES);
        uint64_t pool = seeded_below(&seed, 5), address = BASE + 16 * index;
        uint32_t stack = 1 + (uint32_t)seeded_below(&seed, STACKS);
        struct ledger_call call = call_by(0, stack);
        if (pool && seeded_below(&seed, 50) == 0) {
            int64_t freed = 0;
            for (size_t i = 0; i < ADDRESSES; i++)
                freed += pool_of[i] == pool && model_free(i);
            assert_int_equal(ledger_empty_pool(&ledger, &call, pool), freed);
        } else if (model_free(index)) {
            ledger_free(&ledger, &call, address, 0);
        } else {
            ledger_alloc(&ledger, &call, address, 10);
            ledger_join_pool(&ledger, address, pool_of[index] = pool, true);
            model_alloc(index, stack, 10);
            model.sites[stack].count++;
        }
    }
    finish();
    assert_sites_match();
}

static void an_address_set_finds_the_next_in_any_range(void **state)
{
    (void)state;
    uint64_t seed = 1, members[100] = {0};
    struct address_set set = {0};
    for (int step = 0; step < 20000; step++) {
        size_t index = seeded_below(&seed, COUNT_OF(members));
        address_set_remove(&set, members[index]);
        /* Each has a remainder of its own, so no two are equal. */
        members[index] =
            seeded_below(&seed, UINT64_C(2) << seeded_below(&seed, 54)) * 128 + index + 1;
        address_set_add(&set, members[index]);
        uint64_t start = seeded_below(&seed, UINT64_C(2) << seeded_below(&seed, 60));
        uint64_t end = start + seeded_below(&seed, UINT64_C(2) << seeded_below(&seed, 60)),
                 next = end;
        for (size_t i = 0; i < COUNT_OF(members); i++)
            next = members[i] && members[i] >= start && members[i] < next ? members[i] : next;
        assert_int_equal(address_set_next(&set, start, end), next);
    }
    address_set_clear(&set);
}

static void the_timeline_stays_short_and_keeps_its_peak(void **state)
{
    (void)state;
    uint64_t seed = 1;
    begin(KIND_HEAP, 0);
    struct timeline timeline;
    timeline_init(&timeline, shared.log.writer, 1, 0, (struct memory_use){-1, -1});
    for (int step = 0; step < 200000; step++) {
        now += 1 + (int64_t)seeded_below(&seed, 1000000);
        model.live = step == 12345 ? 2000000 : (int64_t)seeded_below(&seed, 1000000);
        model.peak = step == 12345 ? now : model.peak;
        timeline_note(&timeline, now, model.live, 0);
    }
    timeline_finish(&timeline, ++now);
    finish();
    assert_in_range(ask("SELECT count(*) FROM timeline", 0), 200, TIMELINE_MOST_POINTS);
    assert_int_equal(ask("SELECT time_ns FROM timeline WHERE heap_bytes = 2000000", 0), model.peak);
    assert_int_equal(ask("SELECT heap_bytes FROM timeline WHERE time_ns = ?", now), model.live);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frees_pair_with_their_blocks),
        cmocka_unit_test(min_lifetime_drops_rows_and_no_totals),
        cmocka_unit_test(ranges_are_mapped_over_and_unmapped_in_part),
        cmocka_unit_test(an_address_is_reused_while_its_realloc_is_under_way),
        cmocka_unit_test(a_pool_frees_just_its_own_blocks),
        cmocka_unit_test(an_address_set_finds_the_next_in_any_range),
        cmocka_unit_test(the_timeline_stays_short_and_keeps_its_peak),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    sqlite3_close(db);
    return failed;
}
