#include "tracer/holder/signal_traps.h"

#include <stdlib.h>
#include <sys/syscall.h>

#include "common/containers.h"
#include "tracer/arch/code.h"
#include "tracer/linux/proc.h"

/* The code from the first breakpoint of a page to its last. */
struct stretch {
    uint64_t address;
    size_t size;
    uint8_t bytes[CPU_PAGE];
};

enum trap_kind signal_traps_kind(const uint8_t code[PATCH_MOST])
{
    if (code_is_system_call(code))
        return TRAP_ON_SYSTEM_CALL;
    return code_is_numbered_call(code, SYS_clone3) ? TRAP_ON_CLONE : TRAP_ON_OTHER;
}

bool signal_traps_include(const struct change *change)
{
    return change->size == 1 &&
           change->new[0] == CPU_TRAP &&signal_traps_kind(change->old) != TRAP_ON_OTHER;
}

static int compare_for_removal(const void *a, const void *b)
{
    const struct change *first = a, *second = b;
    int by_kind = (int)signal_traps_kind(first->old) - (int)signal_traps_kind(second->old);
    return by_kind ? by_kind
                   : (first->address > second->address) - (first->address < second->address);
}

static bool share_a_write(const struct change *first, const struct change *second)
{
    return cpu_page_down(first->address) == cpu_page_down(second->address) &&
           signal_traps_kind(first->old) == signal_traps_kind(second->old);
}

static bool write_stretch(int memory, const struct stretch *stretch)
{
    return proc_poke(memory, stretch->address, stretch->bytes, stretch->size);
}

/* Adds the code as it is to be. The first write to a page is slow, so one is made in advance. */
static bool add_stretch(struct stretch **stretches, int memory, const struct change *first,
                        const struct change *last, bool trapping)
{
    struct stretch *stretch = arraddnptr(*stretches, 1);
    stretch->address = first->address;
    stretch->size = last->address + 1 - first->address;
    if (!proc_peek(memory, stretch->address, stretch->bytes, stretch->size) ||
        !write_stretch(memory, stretch))
        return false;
    for (const struct change *trap = first; trap <= last; trap++)
        stretch->bytes[trap->address - first->address] = trapping ? trap->new[0] : trap->old[0];
    return true;
}

static bool switch_all(int memory, struct change *traps, bool trapping)
{
    struct stretch *stretches = NULL;
    size_t count = arrlenu(traps);
    bool ok = true;
    if (traps)
        qsort(traps, count, sizeof *traps, compare_for_removal);
    for (size_t first = 0, last = 0; ok && last < count; last++) {
        if (last + 1 < count && share_a_write(&traps[last], &traps[last + 1]))
            continue;
        ok = add_stretch(&stretches, memory, &traps[first], &traps[last], trapping);
        first = last + 1;
    }
    for (size_t i = 0, writes = arrlenu(stretches); ok && i < writes; i++)
        ok = write_stretch(memory, &stretches[trapping ? writes - 1 - i : i]);
    arrfree(stretches);
    return ok;
}

bool signal_traps_put_in(const struct space *space, struct change *traps)
{
    return switch_all(space->memory, traps, true);
}

bool signal_traps_take_out(const struct space *space, struct change *traps)
{
    return switch_all(space->memory, traps, false);
}
