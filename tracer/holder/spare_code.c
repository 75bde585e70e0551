#include "tracer/holder/spare_code.h"

#include "common/containers.h"
#include "tracer/arch/remote_code.h"
#include "tracer/holder/signal_frames.h"
#include "tracer/holder/space.h"

enum {
    SLOT_SIZE = sizeof(struct remote_code),
    MOST_SLOTS = 4,
    MARGIN = 32, /* zeros below a slot; at the very end, the room that release 1.0 used */
};

static const uint8_t zeros[MARGIN + SLOT_SIZE];

void spare_code_clear(struct space *space, uint64_t address)
{
    space_write(space, address, zeros, SLOT_SIZE);
}

/* A thread that a killed holder left there may since have been stopped, or taken a signal. */
static bool is_in_use(const struct space *space, const struct mapping *maps, uint64_t slot)
{
    bool used = false;
    FOR_EACH (task, space->tasks) {
        struct registers registers;
        if (!registers_get((*task)->tid, &registers))
            return true;
        used |= REGISTERS_PC(&registers) - slot < SLOT_SIZE;
        struct signal_frame *frames = signal_frames_find(*task, &registers, maps);
        FOR_EACH (frame, frames)
            used |= frame->pc - slot < SLOT_SIZE;
        arrfree(frames);
    }
    return used;
}

static uint64_t find_in(struct space *space, const struct mapping *maps,
                        const struct mapping *mapping)
{
    uint64_t found = 0, slot = mapping->end - MARGIN;
    for (int i = 0; i < MOST_SLOTS; i++) {
        uint8_t bytes[sizeof zeros];
        slot -= SLOT_SIZE;
        if (!proc_peek(space->memory, slot - MARGIN, bytes, sizeof bytes))
            break;
        if (memcmp(bytes + MARGIN, remote_code_bytes, REMOTE_CODE_SIZE) == 0) {
            if (is_in_use(space, maps, slot))
                continue;
            spare_code_clear(space, slot);
        } else if (memcmp(bytes + MARGIN, zeros, SLOT_SIZE) != 0) {
            break;
        } else if (memcmp(bytes, zeros, MARGIN) != 0) {
            continue;
        }
        found = found ? found : slot;
    }
    return found;
}

uint64_t spare_code_find(const struct task *task)
{
    struct mapping *maps = proc_maps(task->tid);
    uint64_t found = 0;
    FOR_EACH (mapping, maps)
        if (strcmp(mapping->path, "[vdso]") == 0)
            found = find_in(task->space, maps, mapping);
    FOR_EACH (mapping, maps)
        if (!found && mapping->executable && !mapping->shared && mapping->inode)
            found = find_in(task->space, maps, mapping);
    proc_maps_free(maps);
    return found;
}
