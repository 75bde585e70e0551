/*
 * The reallocations that are under way. Each is two events, since it frees at its entry and
 * allocates at its return:
 *
 *   thread 1:  begin(A) ----------------------------------- end(B)
 *   thread 2:                  alloc(A)
 *
 * Whether A was freed at all is known only at the end, as the call may fail. So A stays live until
 * then, unless its address is handed out or freed meanwhile, which settles it early.
 */
#pragma once

#include "common/containers.h"
#include "tracer/recorder/ledger/call.h"

struct resize {
    struct ledger_call call;
    uint64_t address, size;
    bool known;     /* a block was live at that address when the call began */
    bool settled;   /* the old block has been freed already */
    bool anonymous; /* for kind mmap: it is no mapping of a file */
};

/* Settles the reallocation that has given this block up, and returns its call; or NULL. */
static inline const struct ledger_call *resizes_settle(struct resize *resizes, uint64_t address)
{
    FOR_EACH (resize, resizes) {
        if (resize->address == address && resize->known && !resize->settled) {
            resize->settled = true;
            return &resize->call;
        }
    }
    return NULL;
}

/*
 * Removes the thread's reallocation from the stb_ds array. If it has none, that is a settled one.
 */
static inline struct resize resizes_take(struct resize *resizes, const struct ledger_thread *thread)
{
    FOR_EACH (resize, resizes) {
        if (resize->call.thread == thread) {
            struct resize taken = *resize;
            *resize = arrpop(resizes);
            return taken;
        }
    }
    return (struct resize){.settled = true};
}
