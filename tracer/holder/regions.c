#include "tracer/holder/regions.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "common/containers.h"
#include "tracer/arch/code.h"
#include "tracer/holder/core_header.h"
#include "tracer/holder/guard.h"
#include "tracer/holder/space.h"

enum { REGION_SIZE = JOURNAL_MOST_REGION_SIZE, LOWEST_ADDRESS = 1 << 20, MAP_TRIES = 5 };
#define STACK_ROOM (UINT64_C(64) << 20)

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/* Below the code is best, since the heap grows up from a program's end, and the stack down. */
static uint64_t choose_address(const struct task *task, uint64_t near)
{
    struct mapping *maps = proc_maps(task->tid);
    uint64_t below = 0, above = 0, low = LOWEST_ADDRESS;
    FOR_EACH (next, maps) {
        bool stack = strcmp(next->path, "[stack]") == 0;
        if (next->start < CPU_ADDRESS_LIMIT &&
            next->start >= low + (stack ? STACK_ROOM : REGION_SIZE)) {
            uint64_t top = stack ? low : next->start - REGION_SIZE;
            uint64_t farthest = cpu_page_down(near + CODE_REACH - REGION_SIZE);
            if (top < near && near - top < CODE_REACH)
                below = top;
            else if (top > near && low <= farthest && !above)
                above = top < farthest ? top : farthest;
        }
        low = next->end > low ? next->end : low;
    }
    proc_maps_free(maps);
    return below ? below : above;
}

static bool add_region(struct space *space, struct remote *remote, uint64_t near,
                       struct error *error)
{
    long result = -EEXIST;
    /* Another thread may map the same gap first. */
    for (int tries = 0; result == -EEXIST && tries < MAP_TRIES; tries++) {
        uint64_t address = choose_address(remote->task, near);
        if (!address)
            return FAIL(error, "there is no free address near enough to its code");
        remote_undo_next(remote, SYS_munmap);
        result = REMOTE_CALL(remote, SYS_mmap, address, REGION_SIZE, PROT_READ | PROT_EXEC,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, UINT64_MAX, 0);
    }
    if (remote_failed(result))
        return remote_explain(remote, "map memory for code", result, error);
    uint64_t start = (uint64_t)result;
    journal_add(&space->journal, space->memory,
                (struct change){.type = CHANGE_REGION, .address = start, .size = REGION_SIZE});
    space_write(space, start, &(uint64_t){PROBE_MAGIC_CODE}, sizeof(uint64_t));
    remote_keep(remote);
    arrput(space->regions, ((struct near_region){start, REGION_ALIGNMENT}));
    return true;
}

uint64_t regions_take(struct space *space, struct remote *remote, uint64_t address, size_t size,
                      struct error *error)
{
    struct near_region *found = NULL;
    FOR_EACH (region, space->regions)
        if (distance(region->start, address) <= CODE_REACH && region->used + size <= REGION_SIZE)
            found = region;
    if (!found && !add_region(space, remote, address, error))
        return 0;
    found = found ? found : &arrlast(space->regions);
    uint64_t taken = found->start + found->used;
    found->used += (size + REGION_ALIGNMENT - 1) / REGION_ALIGNMENT * REGION_ALIGNMENT;
    return taken;
}

bool regions_is_there(const struct space *space, const struct change *change)
{
    struct probe_header header;
    if (change->type == CHANGE_GUARD)
        return guard_is_there(space, change->address);
    if (change->type == CHANGE_CORE)
        return core_header_read(space->memory, change->address, &header);
    uint64_t word;
    return change->type == CHANGE_REGION &&
           proc_peek(space->memory, change->address, &word, sizeof word) &&
           word == PROBE_MAGIC_CODE;
}
