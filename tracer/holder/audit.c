#include "tracer/holder/audit.h"

#include <unistd.h>

#include "common/clock.h"
#include "common/containers.h"
#include "tracer/holder/messages.h"
#include "tracer/holder/signal_frames.h"
#include "tracer/holder/space.h"

#define AUDIT_INTERVAL SECOND
#define UNATTENDED_AUDIT_INTERVAL (10 * SECOND)

static int compare_addresses(const void *a, const void *b)
{
    const struct change *first = a, *second = b;
    return (first->address > second->address) - (first->address < second->address);
}

/* Code that is not as it was before the patch is another library's, or on its way out. */
static bool is_original(const struct change *change, const uint8_t *now)
{
    for (size_t i = change->size; i < PATCH_MOST; i++)
        if (now[i] != change->old[i] && now[i] != CPU_TRAP)
            return false;
    return memcmp(now, change->old, change->size) == 0;
}

/* An stb_ds array, for the caller to free. Each page is read once. */
static struct change *find_lost(const struct space *space)
{
    struct change *patches = NULL, *lost = NULL;
    FOR_EACH (change, space->journal.changes)
        if (change->type == CHANGE_PATCH || change->type == CHANGE_LANDING)
            arrput(patches, *change);
    if (patches)
        qsort(patches, arrlenu(patches), sizeof *patches, compare_addresses);
    uint8_t bytes[CPU_PAGE];
    uint64_t start = 0, end = 0;
    FOR_EACH (patch, patches) {
        if (patch->address + PATCH_MOST > end) {
            ssize_t got =
                pread(space->memory, bytes, sizeof bytes, (off_t)(start = patch->address));
            end = start + (got > 0 ? (uint64_t)got : 0);
        }
        if (patch->address + PATCH_MOST <= end &&
            is_original(patch, bytes + (patch->address - start)))
            arrput(lost, *patch);
    }
    arrfree(patches);
    return lost;
}

static bool has_lost_any(const struct space *space)
{
    struct change *lost = find_lost(space);
    bool any = lost;
    arrfree(lost);
    return any;
}

void audit_check(struct space *space, int64_t now)
{
    int64_t interval =
        space->holder->options->unattended ? UNATTENDED_AUDIT_INTERVAL : AUDIT_INTERVAL;
    if (!space->id || space->state != SPACE_RUNNING || now - space->audited_at < interval)
        return;
    space->audited_at = now;
    if (has_lost_any(space))
        space->wants |= WANT_AUDIT;
}

/* How many calls went unseen cannot be known. One lost event marks the trace as having a gap. */
static void report(struct space *space, const char *outcome)
{
    if (space->lost_hooks_told)
        return;
    space->lost_hooks_told = true;
    SHARED_ADD(space->view.shared->lost, 1);
    messages_note(
        space->holder, space->id,
        "process %d replaced code that had our hooks in it, so an unknown number of calls "
        "is missing; %s",
        space->pid, outcome);
}

/* A jump replaces several instructions, and a thread may be due to go on from between them. */
static bool is_anyone_inside(const struct space *space, const struct change *change)
{
    bool inside = false;
    struct mapping *maps = change->size > 1 ? proc_maps(space_held_task(space)->tid) : NULL;
    FOR_EACH (task, space->tasks) {
        struct registers registers;
        if (!maps || !registers_get((*task)->tid, &registers))
            continue;
        inside |= REGISTERS_PC(&registers) - change->address - 1 < change->size - 1;
        struct signal_frame *frames = signal_frames_find(*task, &registers, maps);
        FOR_EACH (frame, frames)
            inside |= frame->pc - change->address - 1 < change->size - 1;
        arrfree(frames);
    }
    proc_maps_free(maps);
    return inside;
}

static void give_up(struct space *space, uint64_t address)
{
    FOR_EACH (change, space->journal.changes)
        if (change->type == CHANGE_PATCH && change->address == address)
            change->type = CHANGE_STALE_PATCH;
}

void audit_repair(struct space *space)
{
    struct change *lost = find_lost(space);
    bool all = true;
    FOR_EACH (change, lost) {
        if (!is_anyone_inside(space, change) &&
            !space_write(space, change->address, change->new, change->size)) {
            give_up(space, change->address);
            all = false;
        }
    }
    if (lost)
        report(space, all ? "the hooks were put back" : "the new code cannot be hooked");
    arrfree(lost);
}

void audit_finish(struct space *space)
{
    if (space->id && has_lost_any(space))
        report(space, "that was in the last seconds of its recording");
}
