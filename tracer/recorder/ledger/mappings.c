#include "tracer/recorder/ledger/mappings.h"

#include <search.h>

#include "common/containers.h"

/*
 * A contiguous part of a mapping that has not been freed. It is a live block too, unless the
 * mapping is inherited, which means that it was made before the recording began.
 */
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

static struct piece *find(struct mappings *mappings, uint64_t start, uint64_t end)
{
    struct piece **found =
        tfind(&(struct piece){.start = start, .end = end}, &mappings->pieces, compare);
    return found && start < end ? *found : NULL;
}

static void insert(struct mappings *mappings, struct piece piece)
{
    struct piece *copy = xcalloc(1, sizeof *copy);
    *copy = piece;
    if (piece.siblings)
        ++*piece.siblings;
    if (!tsearch(copy, &mappings->pieces, compare))
        abort();
}

static void free_piece(void *argument)
{
    struct piece *piece = argument;
    if (piece->siblings && --*piece->siblings == 0)
        free(piece->siblings);
    free(piece);
}

void mappings_add(struct mappings *mappings, const struct ledger_call *call, uint64_t start,
                  uint64_t end)
{
    if (start == 0 || start >= end || find(mappings, start, end))
        return;
    if (call)
        block_begin(mappings->blocks,
                    hash_get(&mappings->blocks->table, sizeof(struct block), start), call,
                    end - start);
    insert(mappings, (struct piece){start, end, call ? call->time : 0,
                                    call ? xcalloc(1, sizeof(size_t)) : NULL});
}

/* A part that stays gets a row of its own, like that of the whole. */
static void keep_part(struct mappings *mappings, struct piece piece, struct block block,
                      uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    piece.start = block.address = start;
    piece.end = end;
    insert(mappings, piece);
    if (!piece.siblings)
        return;
    block.size = (end - start) & BLOCK_MOST_SIZE;
    block_place(mappings->blocks, &block, piece.time);
    *(struct block *)hash_get(&mappings->blocks->table, sizeof block, start) = block;
}

/* Frees the range, which lies within the piece. The piece's row becomes that of the freed part. */
static void cut(struct mappings *mappings, const struct ledger_call *call, struct piece *piece,
                uint64_t start, uint64_t end)
{
    tdelete(piece, &mappings->pieces, compare);
    struct block block = {0};
    if (piece->siblings) {
        struct block *entry = hash_get(&mappings->blocks->table, sizeof block, piece->start);
        block = *entry;
        hash_remove(&mappings->blocks->table, sizeof block, entry);
    }
    keep_part(mappings, *piece, block, piece->start, start);
    keep_part(mappings, *piece, block, end, piece->end);
    if (piece->siblings) {
        if (block.row > 0 && block.size != end - start)
            block_log_set_range(&mappings->blocks->shared->log, block.row, start, end - start);
        block.address = start;
        block.size = (end - start) & BLOCK_MOST_SIZE;
        block_end(mappings->blocks, &block, call, *piece->siblings == 1);
    }
    free_piece(piece);
}

bool mappings_remove(struct mappings *mappings, const struct ledger_call *call, uint64_t start,
                     uint64_t end)
{
    bool any = false, inherited = false;
    struct piece *ranges = NULL;
    arrput(ranges, ((struct piece){.start = start, .end = end}));
    while (arrlen(ranges)) {
        struct piece range = arrpop(ranges), *piece = find(mappings, range.start, range.end);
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
        cut(mappings, call, piece, from, to);
    }
    arrfree(ranges);
    if (inherited)
        block_unmatched(mappings->blocks, call, start);
    return any;
}

bool mappings_hold(struct mappings *mappings, uint64_t address)
{
    return find(mappings, address, address + 1);
}

void mappings_destroy(struct mappings *mappings)
{
    tdestroy(mappings->pieces, free_piece);
}
