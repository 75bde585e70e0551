#include "tracer/holder/journal.h"

#include <unistd.h>

#include "common/containers.h"
#include "tracer/arch/code.h"
#include "tracer/linux/proc.h"

static bool is_patch(const struct change *change)
{
    return change->type == CHANGE_PATCH || change->type == CHANGE_LANDING;
}

/*
 * Returns `log_room` if there is none. A library that is loaded again and again often makes the
 * same changes each time, and where it does not, it takes the places of libraries that are gone.
 */
static size_t place_in_log(const struct journal *journal, const struct change *change)
{
    size_t count = arrlenu(journal->logged), stale = journal->log_room;
    for (size_t i = 0; i < count; i++) {
        const struct change *entry = &journal->logged[i];
        if (entry->type == CHANGE_STALE_PATCH && stale == journal->log_room)
            stale = i;
        if (change->type == CHANGE_PATCH && entry->address == change->address &&
            (entry->type == CHANGE_PATCH || entry->type == CHANGE_STALE_PATCH) &&
            memcmp(entry->new, change->new, sizeof change->new) == 0 &&
            memcmp(entry->old, change->old, sizeof change->old) == 0)
            return i;
    }
    return count < journal->log_room ? count : stale;
}

bool journal_add(struct journal *journal, int memory, struct change change)
{
    change.owner = journal->log;
    arrput(journal->changes, change);
    if (!journal->log || (journal->logs_only_regions && is_patch(&change)))
        return true;
    size_t place = place_in_log(journal, &change);
    if (place == journal->log_room ||
        !proc_poke(memory, journal->log + place * sizeof change, &change, sizeof change))
        return false;
    if (place == arrlenu(journal->logged))
        arrput(journal->logged, change);
    else
        journal->logged[place] = change;
    return true;
}

size_t journal_read(const struct journal *journal, int memory, uint64_t address, uint8_t *bytes,
                    size_t size)
{
    ssize_t got = pread(memory, bytes, size, (off_t)address);
    size = got > 0 ? (size_t)got : 0;
    FOR_EACH (change, journal->changes)
        if (change->address + PATCH_MOST - address < size + PATCH_MOST && is_patch(change))
            for (uint64_t i = 0; i < change->size; i++)
                if (change->address + i - address < size)
                    bytes[change->address + i - address] = change->old[i];
    return size;
}

bool journal_patch(struct journal *journal, int memory, struct change change)
{
    if (journal_read(journal, memory, change.address, change.old, PATCH_MOST) < change.size)
        return false;
    return journal_add(journal, memory, change) &&
           proc_poke(memory, change.address, change.new, change.size);
}

/* Where a library was, other code may have an int3 of its own, so more bytes have to agree. */
bool journal_is_in_place(const struct change *change, int memory)
{
    uint8_t now[PATCH_MOST] = {0};
    if (pread(memory, now, sizeof now, (off_t)change->address) < (ssize_t)change->size)
        return false;
    for (size_t i = change->size; change->type == CHANGE_STALE_PATCH && i < PATCH_MOST; i++)
        if (now[i] != change->old[i] && now[i] != CPU_TRAP)
            return false;
    return memcmp(now, change->new, change->size) == 0;
}

static void drop(struct journal *journal, enum change_type type)
{
    size_t kept = 0;
    FOR_EACH (change, journal->changes)
        if (change->type != type)
            journal->changes[kept++] = *change;
    arrsetlen(journal->changes, kept);
}

static void mark_stale(struct change *changes, uint64_t start, uint64_t end)
{
    FOR_EACH (change, changes)
        if (change->type == CHANGE_PATCH && change->address >= start && change->address < end)
            change->type = CHANGE_STALE_PATCH;
}

void journal_unload(struct journal *journal, uint64_t start, uint64_t end)
{
    /* Enough are kept for a dlclose that takes several libraries with it. */
    enum { MOST_STALE = 4096 };
    size_t stale = 0;
    FOR_EACH (change, journal->changes)
        stale += change->type == CHANGE_STALE_PATCH;
    if (stale > MOST_STALE)
        drop(journal, CHANGE_STALE_PATCH);
    mark_stale(journal->changes, start, end);
    mark_stale(journal->logged, start, end);
}

bool journal_owns(const struct journal *journal, uint64_t address)
{
    FOR_EACH (change, journal->changes)
        if (change->type >= CHANGE_LANDING && address - change->address < change->size)
            return true;
    return false;
}

/* 0 for a type that is never logged. */
static uint64_t most_size(uint64_t type)
{
    switch (type) {
    case CHANGE_PATCH:
    case CHANGE_LANDING:
        return PATCH_MOST;
    case CHANGE_REGION:
        return JOURNAL_MOST_REGION_SIZE;
    case CHANGE_CORE:
        return JOURNAL_MOST_CORE_SIZE;
    default:
        return 0;
    }
}

void journal_adopt(struct journal *journal, int memory, uint64_t log, size_t size)
{
    /* Each of these is read whole at a detach, so a log of nothing else would take hours. */
    enum { MOST_REGIONS = 128 };
    int regions = 0, cores = 0;
    struct change change;
    for (size_t at = 0; at + sizeof change <= size; at += sizeof change) {
        if (!proc_peek(memory, log + at, &change, sizeof change) || change.type == CHANGE_NONE)
            return;
        if (!change.size || change.size > most_size(change.type) ||
            (change.type == CHANGE_REGION && ++regions > MOST_REGIONS) ||
            (change.type == CHANGE_CORE && ++cores > 1))
            continue;
        change.owner = log;
        arrput(journal->changes, change);
    }
}

void journal_add_doubtful(struct journal *journal, const struct journal *other)
{
    /* Relatives have most changes in common, and `other` may have been put together like this. */
    struct {
        struct change key;
    } *known = NULL, entry;
    FOR_EACH (change, journal->changes) {
        entry.key = *change;
        hmputs(known, entry);
    }
    FOR_EACH (change, other->changes) {
        entry.key = *change;
        if (change->type == CHANGE_PATCH && change->size == 1)
            entry.key.type = CHANGE_STALE_PATCH;
        if (hmgeti(known, entry.key) < 0)
            arrput(journal->changes, entry.key);
    }
    hmfree(known);
}

struct journal journal_copy(const struct journal *journal)
{
    struct journal copy = {0};
    FOR_EACH (change, journal->changes)
        arrput(copy.changes, *change);
    return copy;
}

void journal_clear(struct journal *journal)
{
    arrfree(journal->changes);
    arrfree(journal->logged);
    *journal = (struct journal){0};
}
