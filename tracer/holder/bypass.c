#include "tracer/holder/bypass.h"

#include "common/containers.h"
#include "tracer/arch/registers.h"
#include "tracer/arch/stub.h"
#include "tracer/holder/core_header.h"
#include "tracer/holder/regions.h"
#include "tracer/linux/proc.h"
#include "tracer/protocol/probe.h"

enum { LANDING_AT = offsetof(struct probe_site, landing.address) }; /* in a stub */

static const struct change *landing_at(const struct space *space, uint64_t address)
{
    FOR_EACH (change, space->journal.changes)
        if (change->type == CHANGE_LANDING && change->address == address)
            return change;
    return NULL;
}

/* A call that such a stub has begun leaves its frame listed, and needs nothing more of us. */
static bool stub_passes(const struct space *space, uint64_t stub)
{
    uint64_t next;
    return proc_peek(space->memory, stub + LANDING_AT, &next, sizeof next) &&
           next == stub + STUB_PASS;
}

static bool bypass_return(const struct space *space, uint64_t frame)
{
    uint64_t address;
    if (!proc_peek(space->memory, frame - CPU_CALL_PUSH, &address, sizeof address))
        return true;
    const struct change *landing = landing_at(space, address - LANDING_RETURN);
    return landing
               ? proc_poke(space->memory, frame - CPU_CALL_PUSH, &landing->way_out, sizeof address)
               : !journal_owns(&space->journal, address) ||
                     stub_passes(space, address - STUB_RETURN);
}

bool bypass_returns(const struct space *space)
{
    bool all = true;
    FOR_EACH (core, space->journal.changes) {
        struct probe_header header;
        if (core->type != CHANGE_CORE || !core_header_read(space->memory, core->address, &header))
            continue;
        AUTO_FREE uint64_t *frames = xcalloc(header.frame_count, sizeof *frames);
        all &= proc_peek(space->memory, header.frames, frames, header.frame_count * sizeof *frames);
        for (size_t i = 0; i < header.frame_count; i++)
            if (frames[i])
                all &= bypass_return(space, frames[i]);
    }
    return all;
}

/* The stubs may be those of an earlier holder, so they are known by what they hold. */
static void make_stubs_pass(const struct space *space, const struct change *region)
{
    AUTO_FREE uint64_t *words = xcalloc(1, region->size);
    proc_peek(space->memory, region->address, words, region->size);
    for (uint64_t stub = 0; stub + STUB_SIZE <= region->size; stub += REGION_ALIGNMENT)
        if (landing_at(space, words[(stub + LANDING_AT) / sizeof *words]))
            proc_poke(space->memory, region->address + stub + LANDING_AT,
                      &(uint64_t){region->address + stub + STUB_PASS}, sizeof *words);
}

static void move_off_landing(const struct task *task)
{
    const struct space *space = task->space;
    struct registers registers;
    if (!registers_get(task->tid, &registers))
        return;
    uint64_t site, site_at = REGISTERS_SP(&registers) + offsetof(struct probe_frame, site);
    const struct change *returned = landing_at(space, REGISTERS_PC(&registers) - LANDING_RETURN);
    if (returned)
        REGISTERS_PC(&registers) = returned->way_out;
    else if (landing_at(space, REGISTERS_PC(&registers)) &&
             proc_peek(space->memory, site_at, &site, sizeof site))
        REGISTERS_PC(&registers) = site + STUB_PASS;
    registers_set(task->tid, &registers);
}

void bypass_landings(const struct space *space)
{
    FOR_EACH (change, space->journal.changes)
        if (change->type == CHANGE_REGION && regions_is_there(space, change))
            make_stubs_pass(space, change);
    FOR_EACH (task, space->tasks)
        move_off_landing(*task);
    bypass_returns(space);
}
