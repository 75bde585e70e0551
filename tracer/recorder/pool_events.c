#include "tracer/recorder/pool_events.h"

static int64_t change_pool(struct ledger *ledger, struct thread *thread,
                           const struct ledger_call *call, enum pool_action action, uint64_t pool)
{
    struct pools *pools = &ledger->blocks.pools;
    int64_t freed = ledger_empty_pool(ledger, action == POOL_DISBAND ? NULL : call, pool);
    if (action != POOL_RESET && pools_are_same(pools, pool, thread->chosen_pool))
        thread->chosen_pool = 0;
    pools_forget(pools, pool);
    return freed;
}

int64_t pool_events_apply(struct ledger *ledger, const struct process_hook *hook,
                          struct thread *thread, const struct ledger_call *call,
                          const struct event *event)
{
    uint64_t pool = event->call.pool;
    if (!pool || hook->kind == KIND_MMAP)
        return 0;
    if (event->op == OP_POOL && event->call.pool_action == POOL_CHOOSE) {
        thread->chosen_pool = pool;
        thread->pool_chooser = hook->binary;
    } else if (event->op == OP_POOL) {
        return change_pool(ledger, thread, call, (enum pool_action)event->call.pool_action, pool);
    } else if (hook->point->hook.result != RESULT_POOL_HANDLE) {
        ledger_join_pool(ledger, event->call.address, pool, true);
    } else if (event->call.address) {
        pools_add_handle(&ledger->blocks.pools, pool, event->call.address);
    }
    return 0;
}
