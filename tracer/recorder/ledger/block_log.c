#include "tracer/recorder/ledger/block_log.h"

#include "common/containers.h"

/* Past this the calls are forgotten, and those still in use get a second row. */
enum { MOST_CALLS = 1 << 21 };

/* A stretch of rows takes about this many pages, which its frees are gathered to share. */
enum { STRETCH_ROWS = 1 << 16, STRETCH_PAGES = 150, STRETCH_FREES = 16384, PAGES_PER_FLUSH = 1500 };

struct late_free {
    uint64_t index : 16, call_id : 48; /* its row is this far into the stretch */
    int64_t time;
};

static __attribute__((noinline)) const struct call_row *
add_call(struct rows *rows, const struct caller *caller, uint64_t key, uint64_t address)
{
    if (++rows->call_count % MOST_CALLS == 0)
        hash_clear(&rows->calls);
    struct call_row *call = hash_get(&rows->calls, sizeof *call, key);
    call->id = rows->call_count;
    call->base = caller->kind == KIND_MMAP ? 0 : address;
    WRITER_ADD(rows->writer, ROW_CALL, call->id, caller->process, caller->thread,
               writer_text(schema_kind_name(caller->kind)), writer_text(caller->api),
               writer_id_or_null(caller->stack), writer_id_or_null(caller->site),
               (int64_t)call->base, writer_real(caller->weight));
    return call;
}

const struct call_row *rows_call(struct rows *rows, const struct caller *caller, uint64_t address)
{
    uint64_t weight;
    memcpy(&weight, &caller->weight, sizeof weight);
    /* A thread belongs to one process, and a site or a name to one kind. */
    uint64_t who = (uint64_t)caller->thread << 32 | (caller->site ? caller->site : ~caller->stack);
    uint64_t key = (hash_scramble(who) ^ weight ^ (uintptr_t)caller->api << 1) | 1;
    const struct call_row *call = hash_find(&rows->calls, sizeof *call, key);
    return call ? call : add_call(rows, caller, key, address);
}

static struct block_row **chunk_of(struct rows *rows, int64_t index)
{
    return &rows->chunks[(rows->first_chunk + (size_t)index / ROWS_PER_CHUNK) % ROWS_CHUNKS];
}

/* NULL if the writer has it. */
static struct block_row *waiting_row(struct rows *rows, int64_t id)
{
    int64_t index = id - 1 - rows->handed_over;
    return index < 0 ? NULL : *chunk_of(rows, index) + (size_t)index % ROWS_PER_CHUNK;
}

static void hand_over_first_chunk(struct rows *rows)
{
    int64_t count = rows->waiting < ROWS_PER_CHUNK ? rows->waiting : ROWS_PER_CHUNK;
    writer_add_blocks(rows->writer, *chunk_of(rows, 0), (size_t)count);
    rows->first_chunk++;
    rows->handed_over += count;
    rows->waiting -= count;
}

int64_t rows_open(struct rows *rows, const struct call_row *call, uint64_t address, uint64_t size,
                  int64_t time)
{
    if (rows->waiting % ROWS_PER_CHUNK == 0) {
        if (rows->waiting == ROWS_CHUNKS * ROWS_PER_CHUNK)
            hand_over_first_chunk(rows);
        *chunk_of(rows, rows->waiting) = xrealloc(NULL, ROWS_PER_CHUNK * sizeof(struct block_row));
    }
    struct block_row *row = *chunk_of(rows, rows->waiting) + rows->waiting % ROWS_PER_CHUNK;
    *row = (struct block_row){
        call->id,       (int64_t)(address - call->base), (int64_t)size, time, BLOCK_LIVE_LIFETIME,
        BLOCK_LIVE_CALL};
    return rows->handed_over + ++rows->waiting;
}

static int compare_rows(const void *a, const void *b)
{
    return ((const struct late_free *)a)->index - ((const struct late_free *)b)->index;
}

/* Returns how many pages that may touch. */
static size_t hand_over_frees(struct rows *rows, size_t stretch)
{
    struct late_free *frees = rows->stretches[stretch];
    size_t count = arrlenu(frees);
    if (count)
        qsort(frees, count, sizeof *frees, compare_rows);
    FOR_EACH (late, frees)
        WRITER_ADD(rows->writer, ROW_BLOCK_FREE, (int64_t)(stretch * STRETCH_ROWS + late->index),
                   late->time, (int64_t)late->call_id);
    rows->late_frees -= (int64_t)count;
    arrfree(rows->stretches[stretch]);
    return count < STRETCH_PAGES ? count : STRETCH_PAGES;
}

static void add_late_free(struct rows *rows, int64_t id, int64_t time, int64_t call_id)
{
    size_t stretch = (size_t)id / STRETCH_ROWS;
    struct late_free late = {(uint16_t)id, (uint64_t)call_id & (UINT64_MAX >> 16), time};
    while (arrlenu(rows->stretches) <= stretch)
        arrput(rows->stretches, NULL);
    arrput(rows->stretches[stretch], late);
    rows->late_frees++;
    if (arrlen(rows->stretches[stretch]) == STRETCH_FREES)
        hand_over_frees(rows, stretch);
}

void rows_close(struct rows *rows, int64_t id, const struct call_row *call, int64_t time)
{
    struct block_row *row = waiting_row(rows, id);
    if (!row) {
        add_late_free(rows, id, time, call->id);
        return;
    }
    row->lifetime_ns = time > row->alloc_ns ? time - row->alloc_ns : 0;
    row->free_call_id = call->id;
}

void rows_set_range(struct rows *rows, int64_t id, uint64_t address, uint64_t size)
{
    struct block_row *row = waiting_row(rows, id);
    if (!row) {
        WRITER_ADD(rows->writer, ROW_BLOCK_RANGE, id, (int64_t)address, (int64_t)size);
        return;
    }
    row->address = (int64_t)address;
    row->size = (int64_t)size;
}

void rows_flush(struct rows *rows, bool all)
{
    while (rows->waiting)
        hand_over_first_chunk(rows);
    size_t count = arrlenu(rows->stretches);
    for (size_t i = 0, pages = 0; i < count && (all || pages < PAGES_PER_FLUSH); i++)
        pages += hand_over_frees(rows, rows->next_stretch++ % count);
}

void rows_destroy(struct rows *rows)
{
    rows_flush(rows, true);
    arrfree(rows->stretches);
    hash_clear(&rows->calls);
}
