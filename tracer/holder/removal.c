#include "tracer/holder/removal.h"

#include <sys/syscall.h>

#include "common/containers.h"
#include "tracer/holder/bypass.h"
#include "tracer/holder/core_header.h"
#include "tracer/holder/engine.h"
#include "tracer/holder/guard.h"
#include "tracer/holder/messages.h"
#include "tracer/holder/regions.h"
#include "tracer/holder/restore.h"
#include "tracer/holder/signal_frames.h"
#include "tracer/holder/space.h"
#include "tracer/linux/proc.h"
#include "tracer/protocol/send.h"

enum need { NEEDS_NOTHING, NEEDS_REGIONS, NEEDS_LANDINGS_TOO };

static enum need need_of(const struct task *task, struct mapping **maps)
{
    const struct holder *holder = task->space->holder;
    struct registers registers;
    /* The child that a parked task waits for may be running untraced, in a probe. */
    if (task->state != TASK_HELD)
        return holder->engine->runs_untraced && !holder->options->follow ? NEEDS_LANDINGS_TOO
                                                                         : NEEDS_NOTHING;
    if (!registers_get(task->tid, &registers))
        return NEEDS_NOTHING;
    if (task->trail.possible && !*maps)
        *maps = proc_maps(task->tid);
    return signal_frames_need_us(task, &registers, *maps)                  ? NEEDS_LANDINGS_TOO
           : journal_owns(&task->space->journal, REGISTERS_PC(&registers)) ? NEEDS_REGIONS
                                                                           : NEEDS_NOTHING;
}

static enum need vacate(struct space *space)
{
    const struct engine *engine = space->holder->engine;
    enum need most = NEEDS_NOTHING;
    struct mapping *maps = NULL;
    FOR_EACH (task, space->tasks) {
        if ((*task)->state == TASK_HELD)
            engine->vacate(*task);
        enum need need = space->journal.changes ? need_of(*task, &maps) : NEEDS_NOTHING;
        most = need > most ? need : most;
    }
    proc_maps_free(maps);
    /* A parent that waits in vfork cannot be given its own SIGTRAP handler back yet. */
    bool all_groups_held;
    struct task **members = space_group_members(space, &all_groups_held);
    arrfree(members);
    FOR_EACH (change, space->journal.changes)
        if (change->type == CHANGE_GUARD && !all_groups_held && most == NEEDS_NOTHING)
            most = NEEDS_REGIONS;
    return most;
}

static void unmap_regions(struct space *space)
{
    const struct change *changes = space->journal.changes;
    struct remote remote = {.task = space_held_task(space)};
    /* The last first, so that the core, which holds the log, outlasts what that lists. */
    for (ptrdiff_t i = arrlen(changes) - 1; i >= 0; i--)
        if (regions_is_there(space, &changes[i]) &&
            (changes[i].type != CHANGE_GUARD || guard_uninstall(&remote, changes[i].address)))
            REMOTE_CALL(&remote, SYS_munmap, changes[i].address, changes[i].size);
    remote_end(&remote);
}

/* What one recording had to leave behind must not keep the regions of every later one mapped. */
static void unmap_unneeded(struct space *space)
{
    struct journal all = space->journal;
    FOR_EACH (first, all.changes) {
        bool seen = first->type < CHANGE_REGION;
        for (const struct change *earlier = all.changes; earlier < first; earlier++)
            seen |= earlier->type >= CHANGE_REGION && earlier->owner == first->owner;
        if (seen)
            continue;
        space->journal = (struct journal){0};
        FOR_EACH (change, all.changes)
            if (change->owner == first->owner || change->type == CHANGE_LANDING)
                arrput(space->journal.changes, *change);
        if (space_held_task(space) && vacate(space) == NEEDS_NOTHING && bypass_returns(space))
            unmap_regions(space);
        journal_clear(&space->journal);
    }
    space->journal = all;
    size_t kept = 0;
    FOR_EACH (change, all.changes)
        if (change->type < CHANGE_REGION || regions_is_there(space, change))
            all.changes[kept++] = *change;
    arrsetlen(space->journal.changes, kept);
}

/* With its breakpoints gone, a program that runs on for a moment would see the guard. */
static void give_back_sigtrap(struct space *space)
{
    FOR_EACH (task, space->tasks)
        if ((*task)->state != TASK_HELD)
            return;
    struct remote remote = {.task = space_held_task(space)};
    FOR_EACH (change, space->journal.changes)
        if (remote.task && change->type == CHANGE_GUARD && regions_is_there(space, change))
            guard_uninstall(&remote, change->address);
    if (remote.task)
        remote_end(&remote);
}

static void keep_patches(struct space *space)
{
    struct holder *holder = space->holder;
    space->keeps_patches = true;
    if (!holder->kept_patches_told)
        messages_note(holder, space->id,
                      "the code of process %d cannot be %s, so our hooks stay in it; they record "
                      "nothing and do no harm, but slow its allocations",
                      space->pid, space->memory < 0 ? "opened" : "written");
    holder->kept_patches_told = true;
}

bool removal_run(struct space *space, bool last_try)
{
    struct journal *journal = &space->journal;
    bool restored = restore_patches(space, CHANGE_PATCH);
    restored &= restore_patches(space, CHANGE_STALE_PATCH);
    struct probe_header header;
    FOR_EACH (change, journal->changes)
        if (change->type == CHANGE_CORE &&
            core_header_read(space->memory, change->address, &header))
            proc_poke(space->memory, header.enabled, "", 1);
    if (space->view.shared)
        channel_end_installing(space->view.shared);
    if (!restored) {
        keep_patches(space);
        return true;
    }
    FOR_EACH (change, journal->changes)
        if (change->type == CHANGE_GUARD && regions_is_there(space, change))
            guard_retire(space, change->address);

    enum need need = vacate(space);
    if (need != NEEDS_NOTHING || !bypass_returns(space)) {
        give_back_sigtrap(space);
        if (last_try)
            unmap_unneeded(space);
        if (last_try && need != NEEDS_LANDINGS_TOO) {
            bypass_landings(space);
            restore_patches(space, CHANGE_LANDING);
        }
        return false;
    }
    /* Nothing leads to a landing any more, so one that stays is dead padding again. */
    restore_patches(space, CHANGE_LANDING);
    unmap_regions(space);
    journal_clear(journal);
    return true;
}
