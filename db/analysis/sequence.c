#include "db/analysis/sequence.h"

#include "common/containers.h"

static void add_block(void *sequence, const struct block *block)
{
    arrput(((struct sequence *)sequence)->blocks, *block);
}

/* At one time, as in a realloc, the older block comes first, and its allocation before its free. */
static int compare_events(const void *left, const void *right)
{
    const struct sequence_event *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    if (a->block != b->block)
        return a->block < b->block ? -1 : 1;
    return (int)a->is_free - (int)b->is_free;
}

void sequence_order(struct sequence *sequence)
{
    for (uint64_t i = 0; i < arrlenu(sequence->blocks); i++) {
        const struct block *block = &sequence->blocks[i];
        struct sequence_event event = {.time_ns = block->alloc_ns, .block = i & INT64_MAX};
        arrput(sequence->events, event);
        event.time_ns = block->free_ns;
        event.is_free = true;
        if (block->free_ns != BLOCK_LIVE)
            arrput(sequence->events, event);
    }
    if (sequence->events)
        qsort(sequence->events, arrlenu(sequence->events), sizeof *sequence->events,
              compare_events);
}

bool sequence_load(const struct profile *profile, struct trace *trace, struct sequence *sequence,
                   struct error *error)
{
    struct block_pass pass = {.detailed = true, .visit = add_block, .context = sequence};
    if (!blocks_visit(profile, trace, &pass, error))
        return false;
    trace_release(trace);
    sequence_order(sequence);
    return true;
}

void sequence_free(struct sequence *sequence)
{
    arrfree(sequence->blocks);
    arrfree(sequence->events);
}
