#include "tracer/recorder/ledger/layers.h"

enum { HEADER_STEP = 8 };

static bool is_inside_live_block(struct live_blocks *blocks, uint64_t address, uint64_t reach)
{
    for (uint64_t header = HEADER_STEP; header <= reach; header += HEADER_STEP) {
        const struct block *block = hash_find(&blocks->table, sizeof *block, address - header);
        if (block)
            return !block->wrapped && block->size >= header;
    }
    return false;
}

bool layers_free_is_duplicate(struct live_blocks *blocks, const struct ledger_call *call,
                              uint64_t address)
{
    struct ledger_free last = call->thread->last_free[blocks->tally.kind];
    if (address == last.address && blocks->tally.kind == KIND_CUSTOM)
        return true;
    /* From version 2.43, glibc's free jumps back to its own entry once in each thread. */
    if (address == last.address && call->most_header && !last.by_wrapper &&
        !call->thread->has_repeated_free)
        return call->thread->has_repeated_free = true;
    if (call->by_wrapper)
        return is_inside_live_block(blocks, address, call->most_header);
    return last.by_wrapper && last.address - address <= call->most_header;
}

struct block *layers_find_wrapped(struct live_blocks *blocks, const struct ledger_call *call,
                                  uint64_t address)
{
    if (call->by_wrapper || call->nested || !blocks->wrapped_count)
        return NULL;
    for (uint64_t header = HEADER_STEP; header <= call->most_header; header += HEADER_STEP) {
        struct block *block = hash_find(&blocks->table, sizeof *block, address + header);
        if (block)
            return block->wrapped ? block : NULL;
    }
    return NULL;
}
