#include "tracer/holder/restore.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "common/containers.h"
#include "common/memory.h"
#include "tracer/holder/remote.h"
#include "tracer/holder/signal_traps.h"
#include "tracer/holder/space.h"
#include "tracer/linux/proc.h"

#define MOST_COPIED (UINT64_C(256) << 20)

static uint64_t protection_of(const struct mapping *mapping)
{
    return PROT_READ | (mapping->writable ? PROT_WRITE : 0) | (mapping->executable ? PROT_EXEC : 0);
}

static bool write_old(const struct space *space, const struct change *change)
{
    return space_write(space, change->address, change->old, change->size) &&
           !journal_is_in_place(change, space->memory);
}

static bool write_unprotected(struct remote *remote, const struct mapping *mapping,
                              const struct change *change)
{
    uint64_t size = mapping->end - mapping->start, protection = protection_of(mapping);
    if (REMOTE_CALL(remote, SYS_mprotect, mapping->start, size, protection | PROT_WRITE) != 0)
        return false;
    bool ok = write_old(remote->task->space, change);
    REMOTE_CALL(remote, SYS_mprotect, mapping->start, size, protection);
    return ok;
}

/* The copy is filled elsewhere and moved into place, so the code is whole if the holder dies. */
static bool replace_by_copy(struct remote *remote, const struct mapping *mapping, uint64_t start,
                            uint64_t end)
{
    const struct space *space = remote->task->space;
    uint64_t size = end - start;
    if (size > MOST_COPIED)
        return false;
    remote_undo_next(remote, SYS_munmap);
    long copy = REMOTE_CALL(remote, SYS_mmap, 0, size, protection_of(mapping),
                            MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX, 0);
    if (remote_failed(copy))
        return false;
    AUTO_FREE uint8_t *bytes = xrealloc(NULL, size);
    bool filled = proc_peek(space->memory, start, bytes, size) &&
                  space_write(space, (uint64_t)copy, bytes, size);
    remote_keep(remote);
    if (filled && !remote_failed(REMOTE_CALL(remote, SYS_mremap, (uint64_t)copy, size, size,
                                             MREMAP_MAYMOVE | MREMAP_FIXED, start)))
        return true;
    REMOTE_CALL(remote, SYS_munmap, (uint64_t)copy, size);
    return false;
}

/* A mapping of huge pages can only be replaced whole. */
static bool write_in_copy(struct remote *remote, const struct mapping *mapping,
                          const struct change *change)
{
    return (replace_by_copy(remote, mapping, cpu_page_down(change->address),
                            cpu_page_up(change->address + change->size)) ||
            replace_by_copy(remote, mapping, mapping->start, mapping->end)) &&
           write_old(remote->task->space, change);
}

/*
 * The kernel writes to code for us by making a private copy of the page, which it cannot do once
 * the target has moved its code into a shared mapping, as some do to get huge pages.
 */
static bool write_by_target(struct remote *remote, const struct change *change)
{
    const struct space *space = remote->task->space;
    struct mapping *maps = proc_maps(remote->task->tid);
    const struct mapping *mapping = proc_maps_find(maps, change->address);
    /* A new child shares such a mapping with its parent, which is to keep its hooks. */
    bool is_new_child = space->origin == SPACE_FORKED && !space->id;
    bool ok = mapping && ((is_new_child && write_in_copy(remote, mapping, change)) ||
                          write_unprotected(remote, mapping, change) ||
                          write_in_copy(remote, mapping, change));
    proc_maps_free(maps);
    return ok;
}

static bool restore_each(struct space *space, enum change_type type, bool of_signal_traps)
{
    struct remote remote = {.task = space_held_task(space)};
    struct change *changes = space->journal.changes;
    bool all = true;
    size_t kept = 0;
    FOR_EACH (change, changes) {
        bool is_due = change->type == type && signal_traps_include(change) == of_signal_traps;
        bool undone = is_due && space->memory >= 0 &&
                      (!journal_is_in_place(change, space->memory) || write_old(space, change) ||
                       (remote.task && write_by_target(&remote, change)));
        all &= undone || !is_due;
        if (!undone)
            changes[kept++] = *change;
    }
    if (changes)
        arrsetlen(space->journal.changes, kept);
    if (remote.task)
        remote_end(&remote);
    return all;
}

bool restore_patches(struct space *space, enum change_type type)
{
    if (!restore_each(space, type, false))
        return false;
    struct change *traps = NULL;
    FOR_EACH (change, space->journal.changes)
        if (change->type == type && signal_traps_include(change) &&
            journal_is_in_place(change, space->memory))
            arrput(traps, *change);
    /* If this fails, restore_each has other ways to write. */
    signal_traps_take_out(space, traps);
    arrfree(traps);
    return restore_each(space, type, true);
}
