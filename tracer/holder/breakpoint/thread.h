/* What the breakpoint engine keeps for each task. */
#pragma once

#include "common/memory.h"
#include "tracer/holder/breakpoint/calls.h"

/* SIGTRAP as the target has set it up. */
struct sigtrap {
    uint64_t handler; /* SIG_DFL, SIG_IGN or a function; the same in a whole thread group */
    bool resets_handler;
    uint64_t mask; /* the last that this thread is known to have had */
    bool mask_known;
    bool has_next_handler; /* it is in a sigaction that sets this one */
    uint64_t next_handler;
    enum {
        OWN_TRAP_NONE,
        OWN_TRAP_PUT_OFF, /* one of the target's own is pending, and we have blocked it */
        OWN_TRAP_AWAITED, /* likewise, but it came in a call such as sigsuspend, which will restart
                           */
        OWN_TRAP_CLEARED, /* it may now be delivered */
    } own_trap;
};

struct trapped_thread {
    struct calls calls;
    struct sigtrap sigtrap;
    const struct breakpoint *sent_back_to; /* by a signal, with no other trap since */
};

static inline struct trapped_thread *trapped_thread(struct task *task)
{
    if (!task->engine)
        task->engine = xcalloc(1, sizeof(struct trapped_thread));
    return task->engine;
}
