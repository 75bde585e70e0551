/* Acts on the events that say which pool a block is in, and what becomes of a pool. */
#pragma once

#include "tracer/recorder/process.h"

/* For an OP_IN_POOL or OP_POOL. Returns how many blocks it has freed. */
int64_t pool_events_apply(struct ledger *ledger, const struct process_hook *hook,
                          struct thread *thread, const struct ledger_call *call,
                          const struct event *event);

/* After a call that has made a block: puts that in the thread's default pool, if it has one. */
static inline void pool_events_note_block(struct ledger *ledger, const struct process_hook *hook,
                                          const struct thread *thread, uint64_t address)
{
    if (__builtin_expect(thread->chosen_pool != 0, 0) && hook->binary == thread->pool_chooser &&
        hook->kind == KIND_HEAP)
        ledger_join_pool(ledger, address, thread->chosen_pool, false);
}
