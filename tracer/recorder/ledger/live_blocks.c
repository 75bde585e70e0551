#include "tracer/recorder/ledger/live_blocks.h"

#include <math.h>

#include "common/containers.h"

/* Sweeps of a huge heap are spaced out, so that they take a small share of the time. */
enum { SWEEP_NS_PER_BLOCK = 200 };

void live_blocks_init(struct live_blocks *blocks, struct ledger_shared *shared, uint32_t process,
                      enum kind kind)
{
    *blocks = (struct live_blocks){
        .shared = shared,
        .tally = {.id = ++shared->total_count, .process = process, .kind = kind, .changed = true},
        .oldest_unlogged = INT64_MAX,
    };
}

static inline bool is_sampled(const struct live_blocks *blocks)
{
    return kind_is_sampled(blocks->shared->sample_bytes, blocks->tally.kind);
}

/*
 * How many blocks a sampled one stands for: one over the chance that the probe picks a block of
 * this size. The probe counts each block a byte larger, so that blocks of no size are picked too.
 */
static inline double weight_of(const struct live_blocks *blocks, const struct block *block)
{
    if (!is_sampled(blocks))
        return 1;
    uint64_t interval = sample_interval((uint64_t)blocks->shared->sample_bytes, block->scale);
    return -1 / expm1(-((double)block->size + 1) / (double)interval);
}

static inline struct amount amount_of(const struct live_blocks *blocks, const struct block *block)
{
    if (!is_sampled(blocks))
        return (struct amount){TALLY_ONE, (int64_t)block->size};
    double weight = weight_of(blocks, block);
    return (struct amount){llround(weight * TALLY_ONE), llround(weight * (double)block->size)};
}

static __attribute__((noinline)) void
look_up_call(struct live_blocks *blocks, const struct block *block, struct tally_site *site)
{
    struct caller caller = {.process = blocks->tally.process,
                            .thread = block->thread,
                            .stack = site->stack,
                            .site = site->id,
                            .kind = blocks->tally.kind,
                            .api = blocks->shared->apis[block->api],
                            .weight = weight_of(blocks, block)};
    /* Most sites only ever have one caller, which then need not be in the log's table. */
    bool is_first = !site->recent_call.thread_and_api && !is_sampled(blocks);
    struct block_log *log = &blocks->shared->log;
    site->recent_call.call = is_first ? block_log_new_call(log, &caller, block->address)
                                      : block_log_call(log, &caller, block->address);
}

static inline int64_t open_row(struct live_blocks *blocks, const struct block *block, int64_t time)
{
    struct tally_site *site = &blocks->tally.sites[block->site];
    uint64_t thread_and_api = (uint64_t)block->thread << 16 | block->api;
    if (site->recent_call.thread_and_api != thread_and_api || is_sampled(blocks))
        look_up_call(blocks, block, site);
    site->recent_call.thread_and_api = thread_and_api;
    return block_log_open(&blocks->shared->log, &site->recent_call.call, block->address,
                          block->size, time);
}

static __attribute__((noinline)) struct logged_call
look_up_free(struct live_blocks *blocks, const struct ledger_call *call, uint64_t address)
{
    struct caller caller = {.process = blocks->tally.process,
                            .thread = call->thread->id,
                            .stack = call->stack,
                            .kind = blocks->tally.kind,
                            .api = blocks->shared->apis[call->api],
                            .weight = 1};
    return block_log_call(&blocks->shared->log, &caller, address);
}

static inline struct logged_call free_call(struct live_blocks *blocks,
                                           const struct ledger_call *call, uint64_t address)
{
    uint64_t thread_and_api = (uint64_t)call->thread->id << 16 | call->api;
    if (call->stack)
        return look_up_free(blocks, call, address);
    struct recent_call *recent = &blocks->recent_frees[call->thread->id % RECENT_FREES];
    if (recent->thread_and_api != thread_and_api)
        *recent = (struct recent_call){thread_and_api, look_up_free(blocks, call, address)};
    return recent->call;
}

/* Mappings are left out, since they are few, and are split without being placed again. */
static inline void count_young(struct live_blocks *blocks, int change)
{
    if (blocks->tally.kind != KIND_MMAP)
        blocks->shared->young_blocks += change;
}

void block_place(struct live_blocks *blocks, struct block *block, int64_t time)
{
    if (!blocks->shared->min_lifetime) {
        block->row = open_row(blocks, block, time);
        return;
    }
    block->row = ~time;
    count_young(blocks, 1);
    if (time < blocks->oldest_unlogged)
        blocks->oldest_unlogged = time;
}

static inline uint32_t site_of(struct live_blocks *blocks, const struct ledger_call *call)
{
    if (call->cached_site && *call->cached_site)
        return *call->cached_site - 1;
    uint32_t site =
        tally_site(&blocks->tally, call->stack, call->time, &blocks->shared->site_count);
    if (call->cached_site)
        *call->cached_site = site + 1;
    return site;
}

void block_begin(struct live_blocks *blocks, struct block *block, const struct ledger_call *call,
                 uint64_t size)
{
    struct tally *tally = &blocks->tally;
    size = size < BLOCK_MOST_SIZE ? size : BLOCK_MOST_SIZE;
    *block = (struct block){
        .address = block->address,
        .size = size & BLOCK_MOST_SIZE,
        .api = call->api & (unsigned)BLOCK_MOST_API,
        .scale = call->scale & (unsigned)SAMPLE_MOST_SCALE,
        .site = site_of(blocks, call),
        .thread = call->thread->id & BLOCK_MOST_THREAD,
        .wrapped = call->by_wrapper,
    };
    blocks->begun++;
    blocks->wrapped_count += call->by_wrapper;
    if (tally->kind == KIND_CUSTOM)
        address_set_add(&blocks->addresses, block->address);
    tally_add(tally, block->site, amount_of(blocks, block), call->time);
    call->thread->last_block[tally->kind] = block->address;
    block_place(blocks, block, call->time);
}

void block_drop(struct live_blocks *blocks, struct block *block)
{
    blocks->shared->dropped++;
    if (blocks->on_gone)
        blocks->on_gone(blocks->context, block->address);
    hash_remove(&blocks->table, sizeof *block, block);
}

void block_end(struct live_blocks *blocks, const struct block *block,
               const struct ledger_call *call, bool whole)
{
    struct amount amount = amount_of(blocks, block);
    if (!whole)
        amount.count = 0;
    bool temporary = (call->thread->last_block[blocks->tally.kind] == block->address) &
                     (call->thread->id == block->thread) & !call->not_temporary;
    tally_subtract(&blocks->tally, block->site, amount, temporary);
    blocks->wrapped_count -= block->wrapped;
    if (block->in_pool)
        pools_remove(&blocks->pools, block->address);
    if (blocks->tally.kind == KIND_CUSTOM)
        address_set_remove(&blocks->addresses, block->address);
    if (blocks->on_gone)
        blocks->on_gone(blocks->context, block->address);

    int64_t row = block->row;
    if (row < 0) {
        count_young(blocks, -1);
        if (call->time - ~row < blocks->shared->min_lifetime)
            return;
        row = open_row(blocks, block, ~row);
    }
    block_log_close(&blocks->shared->log, row, free_call(blocks, call, block->address).id,
                    call->time);
}

void block_set_pool(struct live_blocks *blocks, struct block *block, uint64_t pool)
{
    if (block->in_pool)
        pools_remove(&blocks->pools, block->address);
    if (pool)
        pools_add(&blocks->pools, pool, block->address);
    block->in_pool = pool != 0;
}

void block_unmatched(struct live_blocks *blocks, const struct ledger_call *call, uint64_t address)
{
    /* The probe sends some frees of blocks that were never sampled. */
    if (call->nested || is_sampled(blocks))
        return;
    /* Its block may have been dropped, so it cannot be told to be from before the attach. */
    if (blocks->shared->dropped) {
        blocks->shared->dropped += blocks->shared->drops;
        return;
    }
    blocks->tally.unmatched_frees++;
    blocks->tally.changed = true;
    struct logged_call row = free_call(blocks, call, address);
    WRITER_PUT(blocks->shared->log.writer, unmatched_row, .call_id = row.id,
               .address = (int64_t)(address - row.base), .time_ns = call->time);
}

/* Logs each block from `time` or before that is not logged yet. */
static void sweep(struct live_blocks *blocks, int64_t time)
{
    blocks->oldest_unlogged = INT64_MAX;
    uint64_t cursor = 0;
    for (struct block *block; (block = hash_next(&blocks->table, sizeof *block, &cursor));) {
        if (block->row >= 0)
            continue;
        if (~block->row <= time) {
            block->row = open_row(blocks, block, ~block->row);
            count_young(blocks, -1);
        } else if (~block->row < blocks->oldest_unlogged) {
            blocks->oldest_unlogged = ~block->row;
        }
    }
}

void live_blocks_flush(struct live_blocks *blocks, int64_t now)
{
    int64_t old_enough = now - blocks->shared->min_lifetime;
    if (blocks->oldest_unlogged <= old_enough && now >= blocks->next_sweep) {
        sweep(blocks, old_enough);
        blocks->next_sweep = now + (int64_t)hash_count(&blocks->table) * SWEEP_NS_PER_BLOCK;
    }
    tally_flush(&blocks->tally, blocks->shared->log.writer);
}

void live_blocks_end_file(struct live_blocks *blocks)
{
    if (blocks->oldest_unlogged != INT64_MAX)
        sweep(blocks, INT64_MAX);
    memset(blocks->recent_frees, 0, sizeof blocks->recent_frees);
    FOR_EACH (site, blocks->tally.sites)
        site->recent_call = (struct recent_call){0};
}

void live_blocks_finish(struct live_blocks *blocks)
{
    if (blocks->oldest_unlogged != INT64_MAX)
        sweep(blocks, INT64_MAX);
    tally_flush(&blocks->tally, blocks->shared->log.writer);
    tally_destroy(&blocks->tally);
    hash_clear(&blocks->table);
    address_set_clear(&blocks->addresses);
    pools_destroy(&blocks->pools);
}
