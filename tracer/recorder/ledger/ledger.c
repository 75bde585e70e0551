#include "tracer/recorder/ledger/ledger.h"

#include "common/containers.h"
#include "tracer/arch/cpu.h"
#include "tracer/recorder/ledger/live_blocks.h"
#include "tracer/recorder/ledger/mappings.h"

/* Sweeps of a huge heap are spaced out, so that they take a small share of the time. */
enum { SWEEP_NS_PER_BLOCK = 200 };

struct resize {
    struct ledger_call call;
    uint64_t address, size;
    bool settled;   /* the old block has been freed already */
    bool anonymous; /* for kind mmap: it is no mapping of a file */
};

void ledger_init(struct ledger *ledger, struct books *books, uint32_t process, enum kind kind,
                 const char *const *apis)
{
    *ledger = (struct ledger){
        .books = books,
        .apis = apis,
        .tally = {.id = ++books->total_count, .process = process, .kind = kind, .changed = true},
        .oldest_rowless = INT64_MAX,
    };
}

static uint64_t end_of(uint64_t address, uint64_t size)
{
    bool fits = address < CPU_ADDRESS_LIMIT && size < CPU_ADDRESS_LIMIT - address;
    return fits ? address + size : address;
}

/* If a reallocation has given this block up, the free is that call's. */
static __attribute__((noinline)) const struct ledger_call *claim(struct ledger *ledger,
                                                                 uint64_t address)
{
    FOR_EACH (resize, ledger->resizes) {
        if (resize->address == address && !resize->settled) {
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
    mappings_remove(ledger, &implied, start, covered_end);
    mappings_add(ledger, call, start, end);
}

void ledger_alloc(struct ledger *ledger, const struct ledger_call *call, uint64_t address,
                  uint64_t size)
{
    if (ledger->tally.kind == KIND_MMAP) {
        uint64_t end = end_of(address, size);
        map_over(ledger, call, address, end, cpu_page_up(end));
        return;
    }
    if (!address)
        return;
    struct block *block = hash_get(&ledger->live, sizeof *block, address);
    if (__builtin_expect(block->row != 0, 0)) {
        const struct ledger_call *resizer = claim(ledger, address);
        ledger->reused += !resizer;
        block_end(ledger, block, resizer ? resizer : call, true);
    }
    block_begin(ledger, block, call, size);
}

static inline void free_block(struct ledger *ledger, const struct ledger_call *call,
                              uint64_t address, uint64_t size)
{
    if (ledger->tally.kind == KIND_MMAP) {
        mappings_remove(ledger, call, address, cpu_page_up(end_of(address, size)));
        return;
    }
    struct block *block = hash_find(&ledger->live, sizeof *block, address);
    if (!block) {
        block_unmatched(ledger, call, address);
        return;
    }
    block_end(ledger, block, call, true);
    hash_remove(&ledger->live, sizeof *block, block);
}

void ledger_free(struct ledger *ledger, const struct ledger_call *call, uint64_t address,
                 uint64_t size)
{
    const struct ledger_call *resizer = call->nested ? claim(ledger, address) : NULL;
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
    /* An earlier one was left by an exception or longjmp. */
    ledger_end_thread(ledger, call->thread);
    struct resize resize = {.call = *call, .address = address, .size = size};
    if (ledger->tally.kind == KIND_MMAP) {
        resize.anonymous = mappings_hold(ledger, address);
    } else if (!hash_find(&ledger->live, sizeof(struct block), address)) {
        /* Whatever is at this address when the call ends is some other thread's. */
        resize.address = 0;
        resize.size = address;
    }
    arrput(ledger->resizes, resize);
}

void ledger_resize_end(struct ledger *ledger, const struct ledger_call *call, bool freed,
                       uint64_t address, uint64_t size)
{
    struct resize resize = {.settled = true};
    take_resize(ledger, call->thread, &resize);
    if (freed && !resize.settled) {
        resize.call.stack = call->stack;
        if (resize.address)
            free_block(ledger, &resize.call, resize.address, resize.size);
        else
            block_unmatched(ledger, &resize.call, resize.size);
    }
    if (address && (ledger->tally.kind != KIND_MMAP || resize.anonymous))
        ledger_alloc(ledger, call, address, size);
}

void ledger_inherit(struct ledger *ledger, uint64_t start, uint64_t end)
{
    mappings_add(ledger, NULL, start, end);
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
        mappings_remove(ledger, call, new, old);
}

void ledger_expect(struct ledger *ledger, uint64_t address)
{
    hash_prefetch(&ledger->live, sizeof(struct block), address);
}

void ledger_flush(struct ledger *ledger, int64_t now)
{
    int64_t old_enough = now - ledger->books->min_lifetime;
    if (ledger->oldest_rowless <= old_enough && now >= ledger->next_sweep) {
        block_sweep(ledger, old_enough);
        ledger->next_sweep = now + (int64_t)hash_count(&ledger->live) * SWEEP_NS_PER_BLOCK;
    }
    tally_flush(&ledger->tally, ledger->books->rows.writer);
}

void ledger_finish(struct ledger *ledger)
{
    if (ledger->oldest_rowless != INT64_MAX)
        block_sweep(ledger, INT64_MAX);
    tally_flush(&ledger->tally, ledger->books->rows.writer);
    tally_destroy(&ledger->tally);
    hash_clear(&ledger->live);
    mappings_destroy(ledger);
    arrfree(ledger->resizes);
}
