#include "tracer/recorder/ledger/ledger.h"

#include "common/containers.h"
#include "tracer/arch/arch.h"

/*
 * A reallocation is two events, since it frees at its entry and allocates at its return:
 *
 *   thread 1:  begin(A) ----------------------------------- end(B)
 *   thread 2:                  alloc(A)
 *
 * Whether A was freed at all is known only at the end, as the call may fail. So A stays live until
 * then, unless its address is handed out or freed meanwhile, which settles it early.
 */
struct resize {
    struct ledger_call call;
    uint64_t address, size;
    bool known;     /* a block was live at that address when the call began */
    bool settled;   /* the old block has been freed already */
    bool anonymous; /* for kind mmap: it is no mapping of a file */
};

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

/* Settles the reallocation that has given this block up, and returns its call; or NULL. */
static __attribute__((noinline)) const struct ledger_call *settle_resize(struct ledger *ledger,
                                                                         uint64_t address)
{
    FOR_EACH (resize, ledger->resizes) {
        if (resize->address == address && resize->known && !resize->settled) {
            resize->settled = true;
            return &resize->call;
        }
    }
    return NULL;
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

void ledger_alloc(struct ledger *ledger, const struct ledger_call *call, uint64_t address,
                  uint64_t size)
{
    if (ledger_kind(ledger) == KIND_MMAP) {
        uint64_t end = end_of(address, size);
        map_over(ledger, call, address, end, cpu_page_up(end));
        return;
    }
    if (!address)
        return;
    struct block *block = hash_get(&ledger->blocks.table, sizeof *block, address);
    if (__builtin_expect(block->row != 0, 0)) {
        const struct ledger_call *resizer = settle_resize(ledger, address);
        ledger->reused += !resizer;
        block_end(&ledger->blocks, block, resizer ? resizer : call, true);
    }
    if (__builtin_expect(ledger->blocks.shared->drops, 0))
        block_drop(&ledger->blocks, block);
    else
        block_begin(&ledger->blocks, block, call, size);
}

static inline void free_block(struct ledger *ledger, const struct ledger_call *call,
                              uint64_t address, uint64_t size)
{
    if (ledger_kind(ledger) == KIND_MMAP) {
        mappings_remove(&ledger->mappings, call, address, cpu_page_up(end_of(address, size)));
        return;
    }
    struct block *block = hash_find(&ledger->blocks.table, sizeof *block, address);
    if (!block) {
        block_unmatched(&ledger->blocks, call, address);
        return;
    }
    block_end(&ledger->blocks, block, call, true);
    hash_remove(&ledger->blocks.table, sizeof *block, block);
}

void ledger_free(struct ledger *ledger, const struct ledger_call *call, uint64_t address,
                 uint64_t size)
{
    const struct ledger_call *resizer = call->nested ? settle_resize(ledger, address) : NULL;
    free_block(ledger, resizer ? resizer : call, address, size);
}

static bool take_resize(struct ledger *ledger, const struct ledger_thread *thread,
                        struct resize *taken)
{
    FOR_EACH (resize, ledger->resizes) {
        if (resize->call.thread == thread) {
            *taken = *resize;
            *resize = arrpop(ledger->resizes);
            return true;
        }
    }
    return false;
}

void ledger_end_thread(struct ledger *ledger, const struct ledger_thread *thread)
{
    take_resize(ledger, thread, &(struct resize){0});
}

void ledger_resize_begin(struct ledger *ledger, const struct ledger_call *call, uint64_t address,
                         uint64_t size)
{
    /* The thread may have left an earlier reallocation by an exception or longjmp. */
    ledger_end_thread(ledger, call->thread);
    struct resize resize = {.call = *call, .address = address, .size = size};
    bool is_mapping = ledger_kind(ledger) == KIND_MMAP;
    resize.anonymous = is_mapping && mappings_hold(&ledger->mappings, address);
    resize.known = is_mapping || hash_find(&ledger->blocks.table, sizeof(struct block), address);
    arrput(ledger->resizes, resize);
}

void ledger_resize_end(struct ledger *ledger, const struct ledger_call *call, bool freed,
                       uint64_t address, uint64_t size)
{
    struct resize resize = {.settled = true};
    take_resize(ledger, call->thread, &resize);
    if (freed && !resize.settled) {
        resize.call.stack = call->stack;
        /* If it was unknown, any block that is at its address now is some other thread's. */
        if (resize.known)
            free_block(ledger, &resize.call, resize.address, resize.size);
        else
            block_unmatched(&ledger->blocks, &resize.call, resize.address);
    }
    if (address && (ledger_kind(ledger) != KIND_MMAP || resize.anonymous))
        ledger_alloc(ledger, call, address, size);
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
