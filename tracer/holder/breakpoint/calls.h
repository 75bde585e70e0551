/* The allocator calls that one thread is in, and the events that they make. */
#pragma once

#include "tracer/capture/capture.h"
#include "tracer/holder/breakpoint/breakpoints.h"

/* Starts zeroed. The arrays are stb_ds arrays. */
struct calls {
    struct open_call *open;
    struct last_free last_free[KIND_COUNT];
    struct replay *replays;
    uint64_t watched; /* a return address that can have no int3, or 0 */
};

/* `cpu` is at the entry of an allocator. */
void calls_enter(struct calls *calls, struct task *task, struct hook hook,
                 const struct registers *registers, const struct cpu_state *cpu);

/* `cpu` is at an address that calls may have returned to. */
void calls_return(struct calls *calls, struct task *task, const struct cpu_state *cpu);

/* An exception is about to leave the heap allocator that the thread is in, if any. */
void calls_abandon(struct calls *calls);

/* The thread was sent back to an entry that has been acted on, so that a signal finds it there. */
void calls_expect_replay(struct calls *calls, const struct breakpoint *breakpoint,
                         const struct cpu_state *cpu);
bool calls_is_replay(struct calls *calls, const struct breakpoint *breakpoint,
                     const struct cpu_state *cpu);

void calls_stop_watching(struct calls *calls, const struct task *task);
void calls_destroy(struct calls *calls);
