#include "tracer/recorder/ledger/live_blocks.h"

#include <math.h>

static inline bool is_sampled(const struct ledger *ledger)
{
    return kind_is_sampled(ledger->books->sample_bytes, ledger->tally.kind);
}

/* One over the chance that the probe picks such a block. It counts each a byte larger, so that
 * those of no size are seen too. */
static inline double weight_of(const struct ledger *ledger, uint64_t size)
{
    if (!is_sampled(ledger))
        return 1;
    return -1 / expm1(-(double)(size + 1) / (double)ledger->books->sample_bytes);
}

static inline struct amount amount_of(const struct ledger *ledger, uint64_t size)
{
    if (!is_sampled(ledger))
        return (struct amount){TALLY_ONE, (int64_t)size};
    double weight = weight_of(ledger, size);
    return (struct amount){llround(weight * TALLY_ONE), llround(weight * (double)size)};
}

static __attribute__((noinline)) void look_up_call(struct ledger *ledger, const struct block *block,
                                                   struct tally_site *site)
{
    struct caller caller = {.process = ledger->tally.process,
                            .thread = block->thread,
                            .stack = site->stack,
                            .site = site->id,
                            .kind = ledger->tally.kind,
                            .api = ledger->apis[block->api],
                            .weight = weight_of(ledger, block->size)};
    site->recent_call.row = *rows_call(&ledger->books->rows, &caller, block->address);
}

static inline int64_t open_row(struct ledger *ledger, const struct block *block, int64_t time)
{
    struct tally_site *site = &ledger->tally.sites[block->site];
    uint64_t who = (uint64_t)block->thread << 16 | block->api;
    if (site->recent_call.who != who || is_sampled(ledger))
        look_up_call(ledger, block, site);
    site->recent_call.who = who;
    return rows_open(&ledger->books->rows, &site->recent_call.row, block->address, block->size,
                     time);
}

static __attribute__((noinline)) const struct call_row *
look_up_free(struct ledger *ledger, const struct ledger_call *call, uint64_t address)
{
    struct caller caller = {.process = ledger->tally.process,
                            .thread = call->thread->id,
                            .stack = call->stack,
                            .kind = ledger->tally.kind,
                            .api = ledger->apis[call->api],
                            .weight = 1};
    return rows_call(&ledger->books->rows, &caller, address);
}

static inline const struct call_row *free_call(struct ledger *ledger,
                                               const struct ledger_call *call, uint64_t address)
{
    uint64_t who = (uint64_t)call->thread->id << 16 | call->api;
    if (call->stack)
        return look_up_free(ledger, call, address);
    if (ledger->recent_free.who != who)
        ledger->recent_free = (struct recent_call){who, *look_up_free(ledger, call, address)};
    return &ledger->recent_free.row;
}

void block_place(struct ledger *ledger, struct block *block, int64_t time)
{
    if (!ledger->books->min_lifetime) {
        block->row = open_row(ledger, block, time);
        return;
    }
    block->row = ~time;
    if (time < ledger->oldest_rowless)
        ledger->oldest_rowless = time;
}

static inline uint32_t site_of(struct ledger *ledger, const struct ledger_call *call)
{
    if (call->site_memo && *call->site_memo)
        return *call->site_memo - 1;
    uint32_t site = tally_site(&ledger->tally, call->stack, call->time, &ledger->books->site_count);
    if (call->site_memo)
        *call->site_memo = site + 1;
    return site;
}

void block_begin(struct ledger *ledger, struct block *block, const struct ledger_call *call,
                 uint64_t size)
{
    struct tally *tally = &ledger->tally;
    size = size < BLOCK_MOST_SIZE ? size : BLOCK_MOST_SIZE;
    *block = (struct block){
        .address = block->address,
        .size = size & BLOCK_MOST_SIZE,
        .api = call->api,
        .site = site_of(ledger, call),
        .thread = call->thread->id,
    };
    tally_add(tally, block->site, amount_of(ledger, size), call->time);
    call->thread->last_block[tally->kind] = block->address;
    block_place(ledger, block, call->time);
}

void block_end(struct ledger *ledger, const struct block *block, const struct ledger_call *call,
               bool whole)
{
    struct amount amount = amount_of(ledger, block->size);
    if (!whole)
        amount.count = 0;
    bool temporary = (call->thread->last_block[ledger->tally.kind] == block->address) &
                     (call->thread->id == block->thread) & !call->not_temporary;
    tally_subtract(&ledger->tally, block->site, amount, temporary);
    if (ledger->on_gone)
        ledger->on_gone(ledger->context, block->address);

    int64_t row = block->row;
    if (row < 0) {
        if (call->time - ~row < ledger->books->min_lifetime)
            return;
        row = open_row(ledger, block, ~row);
    }
    rows_close(&ledger->books->rows, row, free_call(ledger, call, block->address), call->time);
}

void block_unmatched(struct ledger *ledger, const struct ledger_call *call, uint64_t address)
{
    /* The probe's filter lets through some frees of blocks that were never sampled. */
    if (call->nested || is_sampled(ledger))
        return;
    ledger->tally.unmatched_frees++;
    ledger->tally.changed = true;
    const struct call_row *row = free_call(ledger, call, address);
    WRITER_ADD(ledger->books->rows.writer, ROW_UNMATCHED, row->id, (int64_t)(address - row->base),
               call->time);
}

void block_sweep(struct ledger *ledger, int64_t time)
{
    ledger->oldest_rowless = INT64_MAX;
    uint64_t cursor = 0;
    for (struct block *block; (block = hash_next(&ledger->live, sizeof *block, &cursor));) {
        if (block->row >= 0)
            continue;
        if (~block->row <= time)
            block->row = open_row(ledger, block, ~block->row);
        else if (~block->row < ledger->oldest_rowless)
            ledger->oldest_rowless = ~block->row;
    }
}
