/* All that is counted for one process: a ledger for each kind of block, and its timeline. */
#pragma once

#include "tracer/recorder/ledger/ledger.h"
#include "tracer/recorder/ledger/timeline.h"

struct accounts {
    struct ledger ledgers[KIND_COUNT];
    int kind_count; /* how many of the ledgers are in use */
    struct timeline timeline;
    int64_t time;     /* of the last event or reading of RSS */
    int64_t next_rss; /* when the next reading is due */
};

void accounts_init(struct accounts *accounts, struct ledger_shared *shared, uint32_t process,
                   bool has_custom_hooks, int64_t time, struct memory_use use);

/*
 * The time to give to something that happened at about `time`. Events come in their true order,
 * while the clocks of their threads may disagree a little, so each time is made later than the
 * last.
 */
static inline int64_t accounts_advance(struct accounts *accounts, int64_t time)
{
    return accounts->time = time > accounts->time ? time : accounts->time + 1;
}

/* Shows the timeline what the last event has made of the ledgers. */
static inline void accounts_note_event(struct accounts *accounts)
{
    timeline_note(&accounts->timeline, accounts->time,
                  ledger_live_bytes(&accounts->ledgers[KIND_HEAP]),
                  ledger_live_bytes(&accounts->ledgers[KIND_MMAP]));
}

static inline bool accounts_want_rss(const struct accounts *accounts, int64_t now)
{
    return now >= accounts->next_rss;
}

/* `behind` says that earlier events are still to be read, which the timeline must not overtake. */
void accounts_note_rss(struct accounts *accounts, int64_t now, bool behind, struct memory_use use);

void accounts_end_thread(struct accounts *accounts, const struct ledger_thread *thread);

/* Writes what has changed. */
void accounts_flush(struct accounts *accounts);

/* Leaves nothing unlogged before a rotation, and makes later events come after `time`. */
void accounts_end_file(struct accounts *accounts, int64_t time);

/* Writes all that is left, and frees the memory. */
void accounts_finish(struct accounts *accounts);
