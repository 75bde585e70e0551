/* What the breakpoint engine keeps for each task. */
#pragma once

#include "common/memory.h"
#include "tracer/holder/breakpoint/calls.h"
#include "tracer/protocol/guard.h"

/* See sigtrap.h. */
struct sigtrap {
    struct program_signals program; /* the same in a whole thread group */
    uint64_t mask;                  /* the last that the program is known to have set */
    bool is_hidden;                 /* the kernel's mask and actions are not the program's */
    bool really_blocked;            /* as far as we know */
    bool in_handler;         /* its own SIGTRAP was delivered, and it has not trapped since */
    bool ignores_after_exec; /* which the guard has kept the kernel from carrying over */
    enum {
        OWN_TRAP_NONE,
        OWN_TRAP_PUT_OFF, /* one of the target's own is pending, and we have blocked it */
        OWN_TRAP_AWAITED, /* likewise, but it came in a call such as sigsuspend, which restarts */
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
