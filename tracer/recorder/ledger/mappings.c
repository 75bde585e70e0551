#include "tracer/recorder/ledger/mappings.h"

#include <search.h>

#include "common/containers.h"
#include "tracer/recorder/ledger/live_blocks.h"

/* What is left of a mapping, in one piece. Unless it is inherited, it is in the live table too. */
struct piece {
    uint64_t start, end;
    int64_t time;
    size_t *siblings; /* how many pieces its mapping has; NULL if it is inherited */
};

/* Pieces never overlap, so an overlap with a range can count as equality. */
static int compare(const void *a, const void *b)
{
    const struct piece *first = a, *second = b;
    return first->end <= second->start ? -1 : first->start >= second->end;
}

static struct piece *find(struct ledger *ledger, uint64_t start, uint64_t end)
{
    struct piece **found =
        tfind(&(struct piece){.start = start, .end = end}, &ledger->mappings, compare);
    return found && start < end ? *found : NULL;
}

static void insert(struct ledger *ledger, struct piece piece)
{
    struct piece *copy = xcalloc(1, sizeof *copy);
    *copy = piece;
    if (piece.siblings)
        ++*piece.siblings;
    if (!tsearch(copy, &ledger->mappings, compare))
        abort();
}

static void free_piece(void *argument)
{
    struct piece *piece = argument;
    if (piece->siblings && --*piece->siblings == 0)
        free(piece->siblings);
    free(piece);
}

void mappings_add(struct ledger *ledger, const struct ledger_call *call, uint64_t start,
                  uint64_t end)
{
    if (start == 0 || start >= end || find(ledger, start, end))
        return;
    if (call)
        block_begin(ledger, hash_get(&ledger->live, sizeof(struct block), start), call,
                    end - start);
    insert(ledger, (struct piece){start, end, call ? call->time : 0,
                                  call ? xcalloc(1, sizeof(size_t)) : NULL});
}

/* A part that stays gets a row of its own, like that of the whole. */
static void keep_part(struct ledger *ledger, struct piece piece, struct block block, uint64_t start,
                      uint64_t end)
{
    if (start >= end)
        return;
    piece.start = block.address = start;
    piece.end = end;
    insert(ledger, piece);
    if (!piece.siblings)
        return;
    block.size = (end - start) & BLOCK_MOST_SIZE;
    block_place(ledger, &block, piece.time);
    *(struct block *)hash_get(&ledger->live, sizeof block, start) = block;
}

static void cut(struct ledger *ledger, const struct ledger_call *call, struct piece *piece,
                uint64_t start, uint64_t end)
{
    tdelete(piece, &ledger->mappings, compare);
    struct block block = {0};
    if (piece->siblings) {
        struct block *entry = hash_get(&ledger->live, sizeof block, piece->start);
        block = *entry;
        hash_remove(&ledger->live, sizeof block, entry);
    }
    keep_part(ledger, *piece, block, piece->start, start);
    keep_part(ledger, *piece, block, end, piece->end);
    if (piece->siblings) {
        if (block.row > 0 && block.size != end - start)
            rows_set_range(&ledger->books->rows, block.row, start, end - start);
        block.address = start;
        block.size = (end - start) & BLOCK_MOST_SIZE;
        block_end(ledger, &block, call, *piece->siblings == 1);
    }
    free_piece(piece);
}

bool mappings_remove(struct ledger *ledger, const struct ledger_call *call, uint64_t start,
                     uint64_t end)
{
    bool any = false, inherited = false;
    struct piece *ranges = NULL;
    arrput(ranges, ((struct piece){.start = start, .end = end}));
    while (arrlen(ranges)) {
        struct piece range = arrpop(ranges), *piece = find(ledger, range.start, range.end);
        if (!piece)
            continue;
        uint64_t from = piece->start > range.start ? piece->start : range.start;
        uint64_t to = piece->end < range.end ? piece->end : range.end;
        arrput(ranges, ((struct piece){.start = range.start, .end = from}));
        arrput(ranges, ((struct piece){.start = to, .end = range.end}));
        if (piece->time > call->time)
            continue;
        any = true;
        inherited |= !piece->siblings;
        cut(ledger, call, piece, from, to);
    }
    arrfree(ranges);
    if (inherited)
        block_unmatched(ledger, call, start);
    return any;
}

bool mappings_hold(struct ledger *ledger, uint64_t address)
{
    return find(ledger, address, address + 1);
}

void mappings_destroy(struct ledger *ledger)
{
    tdestroy(ledger->mappings, free_piece);
}
