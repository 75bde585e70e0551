#include "tracer/holder/breakpoint/breakpoints.h"

#include "common/containers.h"
#include "tracer/holder/guard.h"
#include "tracer/holder/regions.h"
#include "tracer/holder/signal_traps.h"
#include "tracer/holder/space.h"
#include "tracer/linux/proc.h"

enum { COPY_SIZE = REGION_ALIGNMENT };

struct breakpoints *breakpoints_new(uint64_t guard)
{
    struct breakpoints *breakpoints = xcalloc(1, sizeof *breakpoints);
    breakpoints->guard = guard;
    return breakpoints;
}

void breakpoints_free(struct breakpoints *breakpoints)
{
    if (!breakpoints)
        return;
    for (ptrdiff_t i = 0; i < hmlen(breakpoints->by_address); i++)
        free(breakpoints->by_address[i].value);
    hmfree(breakpoints->by_address);
    hmfree(breakpoints->by_copy);
    proc_maps_free(breakpoints->maps);
    free(breakpoints);
}

struct breakpoint *breakpoints_find(const struct space *space, uint64_t address)
{
    struct breakpoints *breakpoints = space->engine;
    struct breakpoint *breakpoint = breakpoints ? hmget(breakpoints->by_address, address) : NULL;
    return breakpoint && breakpoint->planted ? breakpoint : NULL;
}

/* With two bytes moved, no thread comes to stand just past the int3 without having run it. */
static bool move_instruction(const struct space *space, struct breakpoint *breakpoint,
                             struct error *error)
{
    uint8_t bytes[CODE_WINDOW];
    size_t size =
        journal_read(&space->journal, space->memory, breakpoint->address, bytes, sizeof bytes);
    return code_move(bytes, size, breakpoint->address, 2, breakpoint->copy, &breakpoint->moved,
                     error) ||
           code_move(bytes, size, breakpoint->address, 1, breakpoint->copy, &breakpoint->moved,
                     error);
}

static const struct mapping *mapping_of(const struct task *task, uint64_t address)
{
    struct breakpoints *breakpoints = task->space->engine;
    const struct mapping *mapping = proc_maps_find(breakpoints->maps, address);
    if (mapping && mapping->executable)
        return mapping;
    proc_maps_free(breakpoints->maps);
    breakpoints->maps = proc_maps(task->tid);
    return proc_maps_find(breakpoints->maps, address);
}

static uint64_t place_in_guard(const struct space *space, const struct breakpoint *breakpoint)
{
    const struct breakpoints *breakpoints = space->engine;
    return GUARD_AT(breakpoints->guard, traps) + breakpoint->index * sizeof(struct guard_trap);
}

static bool tell_guard(const struct task *task, const struct breakpoint *breakpoint)
{
    const struct space *space = task->space;
    const struct mapping *mapping = mapping_of(task, breakpoint->address);
    if (!mapping)
        return false;
    struct guard_trap trap = {.address = breakpoint->address,
                              .copy = breakpoint->copy,
                              .pages_below =
                                  (uint32_t)((breakpoint->address - mapping->start) / CPU_PAGE),
                              .pages = (uint32_t)((mapping->end - mapping->start) / CPU_PAGE),
                              .moved_size = breakpoint->moved.original_size,
                              .writable = mapping->writable};
    journal_read(&space->journal, space->memory, trap.address, trap.old, sizeof trap.old);
    trap.kind = (uint8_t)signal_traps_kind(trap.old);
    return space_write(space, place_in_guard(space, breakpoint), &trap, sizeof trap);
}

struct breakpoint *breakpoints_prepare(struct space *space, struct remote *remote, uint64_t address,
                                       struct error *error)
{
    struct breakpoints *breakpoints = space->engine;
    struct breakpoint *breakpoint = hmget(breakpoints->by_address, address);
    if (!breakpoint) {
        size_t index = hmlenu(breakpoints->by_address);
        if (index == GUARD_TRAPS) {
            error_set(error, "the process has %d breakpoints already", GUARD_TRAPS);
            return NULL;
        }
        /* The guard reads its list up to the first empty entry, and this one may come to nothing.
         */
        space_write(space, place_in_guard(space, &(struct breakpoint){.index = index}), &address,
                    sizeof address);
        uint64_t copy = regions_take(space, remote, address, COPY_SIZE, error);
        if (!copy)
            return NULL;
        breakpoint = xcalloc(1, sizeof *breakpoint);
        *breakpoint = (struct breakpoint){.address = address, .copy = copy, .index = index};
        hmput(breakpoints->by_address, address, breakpoint);
        hmput(breakpoints->by_copy, copy, breakpoint);
    }
    if (breakpoint->planted)
        return breakpoint;
    if (!move_instruction(space, breakpoint, error))
        return NULL;
    if (proc_poke(space->memory, breakpoint->copy, breakpoint->moved.bytes,
                  breakpoint->moved.size) &&
        tell_guard(remote->task, breakpoint))
        return breakpoint;
    error_set(error, JOURNAL_UNWRITABLE);
    return NULL;
}

static struct change change_for(const struct breakpoint *breakpoint)
{
    return (struct change){
        .type = CHANGE_PATCH, .address = breakpoint->address, .size = 1, .new = {CPU_TRAP}};
}

static bool plant(struct space *space, struct breakpoint *breakpoint)
{
    breakpoint->planted = journal_patch(&space->journal, space->memory, change_for(breakpoint));
    return breakpoint->planted;
}

static bool is_due(const struct breakpoint *breakpoint)
{
    return breakpoint->is_entry && !breakpoint->planted;
}

static bool plant_signal_traps(struct space *space)
{
    struct breakpoints *breakpoints = space->engine;
    struct change *traps = NULL;
    for (ptrdiff_t i = 0; i < hmlen(breakpoints->by_address); i++) {
        struct breakpoint *breakpoint = breakpoints->by_address[i].value;
        struct change trap = change_for(breakpoint);
        if (!is_due(breakpoint) ||
            !journal_read(&space->journal, space->memory, trap.address, trap.old, PATCH_MOST) ||
            !signal_traps_include(&trap))
            continue;
        journal_add(&space->journal, space->memory, trap);
        arrput(traps, trap);
        breakpoint->planted = true;
    }
    bool ok = signal_traps_put_in(space, traps);
    arrfree(traps);
    return ok;
}

bool breakpoints_plant_entries(struct space *space, struct error *error)
{
    struct breakpoints *breakpoints = space->engine;
    bool ok = plant_signal_traps(space);
    for (ptrdiff_t i = 0; ok && i < hmlen(breakpoints->by_address); i++)
        if (is_due(breakpoints->by_address[i].value))
            ok = plant(space, breakpoints->by_address[i].value);
    return ok || FAIL(error, JOURNAL_UNWRITABLE);
}

void breakpoints_unload(struct space *space, uint64_t start, uint64_t end)
{
    struct breakpoints *breakpoints = space->engine;
    for (ptrdiff_t i = 0; i < hmlen(breakpoints->by_address); i++) {
        struct breakpoint *breakpoint = breakpoints->by_address[i].value;
        if (!breakpoint->planted || breakpoint->address < start || breakpoint->address >= end)
            continue;
        breakpoint->planted = breakpoint->is_entry = false;
        space_write(space, place_in_guard(space, breakpoint) + offsetof(struct guard_trap, copy),
                    &(uint64_t){0}, sizeof(uint64_t));
    }
    proc_maps_free(breakpoints->maps);
    breakpoints->maps = NULL;
}

bool breakpoints_plant_return(struct task *task, uint64_t address)
{
    if (breakpoints_find(task->space, address))
        return true;
    const struct mapping *mapping = mapping_of(task, address);
    if (!mapping || !mapping->inode || mapping->shared || mapping->writable)
        return false;
    struct remote remote = {.task = task};
    struct breakpoint *breakpoint =
        breakpoints_prepare(task->space, &remote, address, &(struct error){""});
    bool planted = breakpoint && plant(task->space, breakpoint);
    remote_end(&remote);
    return planted;
}

const struct breakpoint *breakpoints_vacate(const struct space *space, struct registers *registers)
{
    struct breakpoints *breakpoints = space->engine;
    uint64_t pc = REGISTERS_PC(registers), copy = pc - pc % COPY_SIZE;
    const struct breakpoint *breakpoint = breakpoints ? hmget(breakpoints->by_copy, copy) : NULL;
    if (!breakpoint || !code_leave_copy(&breakpoint->moved, copy, breakpoint->address, registers))
        return NULL;
    return REGISTERS_PC(registers) == breakpoint->address ? breakpoint : NULL;
}
