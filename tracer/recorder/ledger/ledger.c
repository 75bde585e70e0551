#include "tracer/recorder/ledger/ledger.h"

#include "tracer/arch/arch.h"
#include "tracer/recorder/ledger/layers.h"
#include "tracer/recorder/ledger/resizes.h"

void ledger_init(struct ledger *ledger, struct ledger_shared *shared, uint32_t process,
                 enum kind kind)
{
    *ledger = (struct ledger){.mappings.blocks = &ledger->blocks};
    live_blocks_init(&ledger->blocks, shared, process, kind);
}

static uint64_t end_of(uint64_t address, uint64_t size)
{
    bool fits = address < CPU_ADDRESS_LIMIT && size < CPU_ADDRESS_LIMIT - address;
    return fits ? address + size : address;
}

static inline struct block *find_block(struct ledger *ledger, uint64_t address)
{
    return hash_find(&ledger->blocks.table, sizeof(struct block), address);
}

static inline void remove_block(struct ledger *ledger, struct block *block,
                                const struct ledger_call *call)
{
    block_end(&ledger->blocks, block, call, true);
    hash_remove(&ledger->blocks.table, sizeof *block, block);
}

/* For a block that `call` does not name, but frees along with others. */
static void remove_in_bulk(struct ledger *ledger, struct block *block,
                           const struct ledger_call *call)
{
    const struct ledger_call *resizer = resizes_settle(ledger->resizes, block->address);
    remove_block(ledger, block, resizer ? resizer : call);
}

/*
 * Frees the custom blocks that begin in a range of memory which is gone. If `holder` is a custom
 * block itself, its address may be that of a mere descriptor, with others like it close behind. So
 * blocks from the same function are spared. Returns the first of those, or 0.
 */
static __attribute__((noinline)) uint64_t free_held(struct ledger *ledger,
                                                    const struct ledger_call *call, uint64_t start,
                                                    uint64_t end, const struct block *holder)
{
    struct ledger *held = ledger->held;
    for (uint64_t at = start; (at = address_set_next(&held->blocks.addresses, at, end)) < end;
         at++) {
        struct block *block = find_block(held, at);
        if (held == ledger && (!holder || holder->api == block->api))
            return at;
        remove_in_bulk(held, block, call);
        /* The function that freed the holder may go on to free this block by name. */
        call->thread->last_free[KIND_CUSTOM].address = at;
    }
    return 0;
}

/* Custom blocks that lie in new memory were left by a holder whose end was not seen. */
static void free_overwritten(struct ledger *ledger, const struct ledger_call *call,
                             uint64_t address, uint64_t size)
{
    /* The new block may itself have come from a custom function just now. */
    if (call->thread->last_block[KIND_CUSTOM] != address)
        free_held(ledger, call, address, end_of(address, size), NULL);
}

/* As MAP_FIXED does, this replaces whatever was there. */
static void map_over(struct ledger *ledger, const struct ledger_call *call, uint64_t start,
                     uint64_t end, uint64_t covered_end)
{
    struct ledger_call implied = *call;
    implied.nested = true;
    mappings_remove(&ledger->mappings, &implied, start, covered_end);
    mappings_add(&ledger->mappings, call, start, end);
}

static inline void add_block(struct ledger *ledger, const struct ledger_call *call,
                             uint64_t address, uint64_t size)
{
    if (ledger_kind(ledger) == KIND_MMAP) {
        uint64_t end = end_of(address, size);
        map_over(ledger, call, address, end, cpu_page_up(end));
        return;
    }
    struct block *block = hash_get(&ledger->blocks.table, sizeof *block, address);
    if (__builtin_expect(block->row != 0, 0)) {
        const struct ledger_call *resizer = resizes_settle(ledger->resizes, address);
        ledger->reused += !resizer;
        /* The first block of an inner pool looks just like the reuse of the outer one's address. */
        ledger->nested_pools += !resizer && ledger->held == ledger && size < block->size &&
                                (block->in_pool || block->api != call->api);
        block_end(&ledger->blocks, block, resizer ? resizer : call, true);
    }
    if (__builtin_expect(ledger->blocks.shared->drops, 0))
        block_drop(&ledger->blocks, block);
    else
        block_begin(&ledger->blocks, block, call, size);
}

void ledger_alloc(struct ledger *ledger, const struct ledger_call *call, uint64_t address,
                  uint64_t size)
{
    if (!address)
        return;
    if (ledger->held && ledger->held != ledger)
        free_overwritten(ledger, call, address, size);
    add_block(ledger, call, address, size);
}

/* For a free of an address at which no block begins. Returns the block that it frees, or NULL. */
static __attribute__((noinline)) struct block *
free_unknown(struct ledger *ledger, const struct ledger_call *call, uint64_t address)
{
    if (layers_free_is_duplicate(&ledger->blocks, call, address))
        return NULL;
    struct block *block = layers_find_wrapped(&ledger->blocks, call, address);
    if (!block)
        block_unmatched(&ledger->blocks, call, address);
    return block;
}

/* The first `kept` bytes go on as a new block, and so do the custom blocks in them. */
static inline void free_block(struct ledger *ledger, const struct ledger_call *call,
                              uint64_t address, uint64_t size, uint64_t kept)
{
    if (ledger_kind(ledger) == KIND_MMAP) {
        uint64_t end = cpu_page_up(end_of(address, size));
        mappings_remove(&ledger->mappings, call, address, end);
        if (ledger->held)
            free_held(ledger, call, end_of(address, kept), end, NULL);
        return;
    }
    struct block *block = find_block(ledger, address);
    if (__builtin_expect(!block, 0))
        block = free_unknown(ledger, call, address);
    if (ledger_kind(ledger) == KIND_HEAP)
        call->thread->last_free[KIND_HEAP] = (struct ledger_free){address, call->by_wrapper};
    if (!block)
        return;
    struct block gone = *block;
    remove_block(ledger, block, call);
    if (ledger->held)
        free_held(ledger, call, end_of(gone.address, kept), end_of(gone.address, gone.size), &gone);
}

void ledger_free(struct ledger *ledger, const struct ledger_call *call, uint64_t address,
                 uint64_t size)
{
    const struct ledger_call *resizer =
        call->nested ? resizes_settle(ledger->resizes, address) : NULL;
    free_block(ledger, resizer ? resizer : call, address, size, 0);
}

void ledger_join_pool(struct ledger *ledger, uint64_t address, uint64_t pool, bool overrides)
{
    struct block *block = find_block(ledger, address);
    if (block && (overrides || !block->in_pool))
        block_set_pool(&ledger->blocks, block, pool);
}

int64_t ledger_empty_pool(struct ledger *ledger, const struct ledger_call *call, uint64_t pool)
{
    int64_t freed = 0;
    for (uint64_t address; (address = pools_any_member(&ledger->blocks.pools, pool));) {
        struct block *block = find_block(ledger, address), gone = *block;
        if (!call) {
            block_set_pool(&ledger->blocks, block, 0);
            continue;
        }
        remove_in_bulk(ledger, block, call);
        uint64_t spared =
            ledger->held ? free_held(ledger, call, address, end_of(address, gone.size), &gone) : 0;
        struct pools *pools = &ledger->blocks.pools;
        ledger->nested_pools += spared && !pools_are_same(pools, pool, pools_of(pools, spared));
        freed++;
    }
    return freed;
}

void ledger_end_thread(struct ledger *ledger, const struct ledger_thread *thread)
{
    resizes_take(ledger->resizes, thread);
}

void ledger_resize_begin(struct ledger *ledger, const struct ledger_call *call, uint64_t address,
                         uint64_t size)
{
    /* The thread may have left an earlier reallocation by an exception or longjmp. */
    resizes_take(ledger->resizes, call->thread);
    struct resize resize = {.call = *call, .address = address, .size = size};
    bool is_mapping = ledger_kind(ledger) == KIND_MMAP;
    resize.anonymous = is_mapping && mappings_hold(&ledger->mappings, address);
    resize.known = is_mapping || find_block(ledger, address);
    arrput(ledger->resizes, resize);
}

void ledger_resize_end(struct ledger *ledger, const struct ledger_call *call, bool freed,
                       uint64_t address, uint64_t size)
{
    struct resize resize = resizes_take(ledger->resizes, call->thread);
    bool in_place = address && address == resize.address;
    uint64_t pool = in_place ? pools_of(&ledger->blocks.pools, address) : 0;
    if (freed && !resize.settled) {
        resize.call.stack = call->stack;
        /* If it was unknown, any block that is at its address now is some other thread's. */
        if (resize.known)
            free_block(ledger, &resize.call, resize.address, resize.size, in_place ? size : 0);
        else
            block_unmatched(&ledger->blocks, &resize.call, resize.address);
    }
    if (!address || (ledger_kind(ledger) == KIND_MMAP && !resize.anonymous))
        return;
    if (in_place)
        add_block(ledger, call, address, size);
    else
        ledger_alloc(ledger, call, address, size);
    if (pool)
        ledger_join_pool(ledger, address, pool, true);
}

void ledger_inherit(struct ledger *ledger, uint64_t start, uint64_t end)
{
    mappings_add(&ledger->mappings, NULL, start, end);
}

void ledger_set_break(struct ledger *ledger, const struct ledger_call *call, uint64_t new,
                      uint64_t old)
{
    old = old ? old : ledger->program_break;
    ledger->program_break = new;
    if (!call || !old || new >= CPU_ADDRESS_LIMIT)
        return;
    if (new > old)
        map_over(ledger, call, old, new, new);
    else
        mappings_remove(&ledger->mappings, call, new, old);
    if (ledger->held)
        free_held(ledger, call, new, old, NULL);
}

void ledger_prefetch(struct ledger *ledger, uint64_t address)
{
    hash_prefetch(&ledger->blocks.table, sizeof(struct block), address);
}

void ledger_flush(struct ledger *ledger, int64_t now)
{
    live_blocks_flush(&ledger->blocks, now);
}

void ledger_finish(struct ledger *ledger)
{
    live_blocks_finish(&ledger->blocks);
    mappings_destroy(&ledger->mappings);
    arrfree(ledger->resizes);
}
