#include "tracer/holder/orphans.h"

#include <sys/syscall.h>

#include "common/containers.h"
#include "tracer/holder/core_header.h"
#include "tracer/holder/guard.h"
#include "tracer/holder/remote.h"
#include "tracer/holder/space.h"

/* Each attach clears what it can, so a process has more than one only while it is stopped. */
enum { MOST_ORPHANS = 32 };

static bool adopt_core(struct space *space, const struct mapping *mapping)
{
    struct probe_header header;
    if (!core_header_find(space->memory, mapping, &header))
        return false;
    journal_adopt(&space->journal, space->memory, header.log, header.log_size);
    return true;
}

/* The size of a core whose holder died while making it, so that nothing leads into it; or 0. */
static uint64_t unfinished_size(const struct space *space, const struct mapping *mapping)
{
    struct probe_header header;
    struct change first;
    if (core_header_is_missing(space->memory, mapping))
        return mapping->end - mapping->start;
    if (!core_header_find(space->memory, mapping, &header) || header.version != PROBE_VERSION)
        return 0;
    bool logged =
        proc_peek(space->memory, header.log, &first, sizeof first) && first.type != CHANGE_NONE;
    return logged ? 0 : header.size;
}

static void unmap_unfinished(struct space *space, const struct mapping *maps)
{
    struct remote remote = {.task = space_held_task(space)};
    FOR_EACH (mapping, maps) {
        uint64_t size = unfinished_size(space, mapping);
        if (size)
            REMOTE_CALL(&remote, SYS_munmap, mapping->start, size);
    }
    remote_end(&remote);
}

void orphans_adopt(struct space *space)
{
    struct mapping *maps = proc_maps(space_held_task(space)->tid);
    int found = 0;
    FOR_EACH (mapping, maps)
        if (found < MOST_ORPHANS)
            found += adopt_core(space, mapping) || guard_adopt(space, mapping);
    unmap_unfinished(space, maps);
    proc_maps_free(maps);
    /* No holder has seen these tasks take their signals, so a handler may be on top of our code. */
    FOR_EACH (task, space->tasks)
        (*task)->trail.possible = space->journal.changes;
}
