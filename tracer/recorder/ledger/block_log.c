#include "tracer/recorder/ledger/block_log.h"

#include "common/clock.h"
#include "common/containers.h"

/* Past this the calls are forgotten, and those still in use get a second row. */
enum { MOST_CALLS = 1 << 21 };

enum {
    RANGE_ROWS = 1 << 16,
    RANGE_PAGES = 150,   /* about how many pages those rows take in the file */
    RANGE_FREES = 16384, /* this many late frees in one range are stored without waiting */
    PAGES_PER_FLUSH = 1500,
};

#define LONGEST_WAIT (2 * SECOND)

struct late_free {
    uint64_t index : 16, call_id : 48; /* its row is this far into the range */
    int64_t time;
};

struct call_entry {
    uint64_t key;
    struct logged_call call;
};

struct logged_call block_log_new_call(struct block_log *log, const struct caller *caller,
                                      uint64_t address)
{
    struct logged_call call = {++log->call_count, caller->kind == KIND_MMAP ? 0 : address};
    if (log->call_count % MOST_CALLS == 0)
        hash_clear(&log->calls);
    WRITER_PUT(log->writer, call_row, .id = call.id, .process_id = caller->process,
               .thread_id = caller->thread, .kind = schema_kind_name(caller->kind),
               .api = caller->api, .stack_id = caller->stack, .site_id = caller->site,
               .base = (int64_t)call.base, .weight = caller->weight);
    return call;
}

struct logged_call block_log_call(struct block_log *log, const struct caller *caller,
                                  uint64_t address)
{
    uint64_t weight;
    memcpy(&weight, &caller->weight, sizeof weight);
    /* The thread implies the process. */
    uint64_t who = (uint64_t)caller->thread << 32 | (caller->site ? caller->site : ~caller->stack);
    uint64_t key =
        (hash_scramble(hash_scramble(who) + caller->kind) ^ weight ^ (uintptr_t)caller->api << 1) |
        1;
    struct call_entry *entry = hash_find(&log->calls, sizeof *entry, key);
    if (entry)
        return entry->call;
    struct logged_call call = block_log_new_call(log, caller, address);
    entry = hash_get(&log->calls, sizeof *entry, key);
    return entry->call = call;
}

static struct block_row **chunk_of(struct block_log *log, int64_t index)
{
    return &log->chunks[(log->first_chunk + (size_t)index / LOG_CHUNK_ROWS) % LOG_CHUNKS];
}

/* NULL if the writer has it. */
static struct block_row *waiting_row(struct block_log *log, int64_t id)
{
    int64_t index = id - 1 - log->handed_over;
    return index < 0 ? NULL : *chunk_of(log, index) + (size_t)index % LOG_CHUNK_ROWS;
}

static void hand_over_first_chunk(struct block_log *log)
{
    int64_t count = log->waiting < LOG_CHUNK_ROWS ? log->waiting : LOG_CHUNK_ROWS;
    struct block_row *rows = *chunk_of(log, 0);
    for (struct block_row *row = rows; row < rows + count; row++)
        if (row->lifetime_ns != BLOCK_LIVE_LIFETIME)
            row->lifetime_ns =
                row->lifetime_ns > row->alloc_ns ? row->lifetime_ns - row->alloc_ns : 0;
    writer_put_blocks(log->writer, rows, (size_t)count);
    log->first_chunk++;
    log->handed_over += count;
    log->waiting -= count;
}

static bool is_mostly_live(const struct block_row *chunk)
{
    int live = 0;
    for (const struct block_row *row = chunk; row < chunk + LOG_CHUNK_ROWS; row += 16)
        live += row->lifetime_ns == BLOCK_LIVE_LIFETIME;
    return live > LOG_CHUNK_ROWS / 16 / 2;
}

static void make_room(struct block_log *log, int64_t now)
{
    int64_t chunks = log->waiting / LOG_CHUNK_ROWS;
    if (chunks == LOG_USUAL_CHUNKS && is_mostly_live(*chunk_of(log, 0))) {
        log->waits_longer = true;
        log->busy_at = now;
    }
    if (chunks >= (log->waits_longer ? LOG_CHUNKS : LOG_USUAL_CHUNKS))
        hand_over_first_chunk(log);
}

int64_t block_log_open(struct block_log *log, const struct logged_call *call, uint64_t address,
                       uint64_t size, int64_t time)
{
    if (log->waiting % LOG_CHUNK_ROWS == 0) {
        make_room(log, time);
        *chunk_of(log, log->waiting) = xrealloc(NULL, LOG_CHUNK_ROWS * sizeof(struct block_row));
    }
    struct block_row *row = *chunk_of(log, log->waiting) + log->waiting % LOG_CHUNK_ROWS;
    *row = (struct block_row){.rowid = log->handed_over + ++log->waiting,
                              .call_id = call->id,
                              .address = (int64_t)(address - call->base),
                              .size = (int64_t)size,
                              .alloc_ns = time,
                              .lifetime_ns = BLOCK_LIVE_LIFETIME,
                              .free_call_id = BLOCK_LIVE_CALL};
    return row->rowid;
}

static int compare_rows(const void *a, const void *b)
{
    return ((const struct late_free *)a)->index - ((const struct late_free *)b)->index;
}

/* Returns how many pages that may touch. */
static size_t hand_over_frees(struct block_log *log, size_t range)
{
    struct late_free *frees = log->ranges[range];
    size_t count = arrlenu(frees);
    if (count)
        qsort(frees, count, sizeof *frees, compare_rows);
    FOR_EACH (late, frees)
        WRITER_PUT(log->writer, block_free_row,
                   .block_id = (int64_t)(range * RANGE_ROWS + late->index), .free_ns = late->time,
                   .free_call_id = (int64_t)late->call_id);
    log->late_frees -= (int64_t)count;
    arrfree(log->ranges[range]);
    return count < RANGE_PAGES ? count : RANGE_PAGES;
}

static void add_late_free(struct block_log *log, int64_t id, int64_t time, int64_t call_id)
{
    size_t range = (size_t)id / RANGE_ROWS;
    struct late_free late = {(uint16_t)id, (uint64_t)call_id & (UINT64_MAX >> 16), time};
    while (arrlenu(log->ranges) <= range)
        arrput(log->ranges, NULL);
    arrput(log->ranges[range], late);
    log->late_frees++;
    if (arrlen(log->ranges[range]) == RANGE_FREES)
        hand_over_frees(log, range);
}

void block_log_close(struct block_log *log, int64_t id, int64_t call_id, int64_t time)
{
    struct block_row *row = waiting_row(log, id);
    if (!row) {
        add_late_free(log, id, time, call_id);
        return;
    }
    /* To read alloc_ns here would wait for memory, so it is subtracted at the handing over. */
    row->lifetime_ns = time;
    row->free_call_id = call_id;
}

void block_log_set_range(struct block_log *log, int64_t id, uint64_t address, uint64_t size)
{
    struct block_row *row = waiting_row(log, id);
    if (!row) {
        WRITER_PUT(log->writer, block_range_row, .block_id = id, .address = (int64_t)address,
                   .size = (int64_t)size);
        return;
    }
    row->address = (int64_t)address;
    row->size = (int64_t)size;
}

static void hand_over_ranges(struct block_log *log, size_t most_pages)
{
    size_t count = arrlenu(log->ranges);
    for (size_t i = 0, pages = 0; i < count && pages < most_pages; i++)
        pages += hand_over_frees(log, log->next_range++ % count);
}

void block_log_flush(struct block_log *log)
{
    while (log->waiting)
        hand_over_first_chunk(log);
    hand_over_ranges(log, SIZE_MAX);
}

void block_log_flush_ripe(struct block_log *log, int64_t now)
{
    if (log->waiting > LOG_USUAL_CHUNKS * LOG_CHUNK_ROWS)
        log->busy_at = now;
    log->waits_longer &= now - log->busy_at < LONGEST_WAIT;
    while (log->waiting &&
           (!log->waits_longer || now - (*chunk_of(log, 0))->alloc_ns > LONGEST_WAIT))
        hand_over_first_chunk(log);
    hand_over_ranges(log, PAGES_PER_FLUSH);
}

void block_log_forget_calls(struct block_log *log)
{
    hash_clear(&log->calls);
}

void block_log_destroy(struct block_log *log)
{
    block_log_flush(log);
    arrfree(log->ranges);
    hash_clear(&log->calls);
}
