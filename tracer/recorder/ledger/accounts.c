#include "tracer/recorder/ledger/accounts.h"

#include "common/clock.h"

#define LEAST_RSS_INTERVAL (10 * MILLISECOND)
#define MOST_RSS_INTERVAL (250 * MILLISECOND)

void accounts_init(struct accounts *accounts, struct ledger_shared *shared, uint32_t process,
                   bool has_custom_hooks, int64_t time, struct memory_use use)
{
    *accounts =
        (struct accounts){.kind_count = has_custom_hooks ? KIND_COUNT : KIND_CUSTOM, .time = time};
    for (int kind = 0; kind < accounts->kind_count; kind++) {
        ledger_init(&accounts->ledgers[kind], shared, process, (enum kind)kind);
        accounts->ledgers[kind].held = has_custom_hooks ? &accounts->ledgers[KIND_CUSTOM] : NULL;
    }
    timeline_init(&accounts->timeline, shared->log.writer, process, time, use);
}

void accounts_note_rss(struct accounts *accounts, int64_t now, bool behind, struct memory_use use)
{
    int64_t slice = accounts->timeline.slice;
    accounts->next_rss = now + (slice < LEAST_RSS_INTERVAL  ? LEAST_RSS_INTERVAL
                                : slice > MOST_RSS_INTERVAL ? MOST_RSS_INTERVAL
                                                            : slice);
    timeline_note_rss(&accounts->timeline, accounts_advance(accounts, behind ? 0 : now), use);
}

void accounts_end_thread(struct accounts *accounts, const struct ledger_thread *thread)
{
    for (int kind = 0; kind < accounts->kind_count; kind++)
        ledger_end_thread(&accounts->ledgers[kind], thread);
}

void accounts_flush(struct accounts *accounts)
{
    for (int kind = 0; kind < accounts->kind_count; kind++)
        ledger_flush(&accounts->ledgers[kind], accounts->time);
}

void accounts_end_file(struct accounts *accounts, int64_t time)
{
    accounts->time = time;
    for (int kind = 0; kind < accounts->kind_count; kind++)
        live_blocks_end_file(&accounts->ledgers[kind].blocks);
}

void accounts_finish(struct accounts *accounts)
{
    timeline_finish(&accounts->timeline, accounts->time);
    for (int kind = 0; kind < accounts->kind_count; kind++)
        ledger_finish(&accounts->ledgers[kind]);
}
