/* Turns the stacks of one process into ids in the trace. */
#pragma once

#include "tracer/capture/walk.h"
#include "tracer/recorder/stacks/drafts.h"
#include "tracer/recorder/stacks/rules.h"
#include "tracer/recorder/stacks/stacks.h"

struct unwinder {
    struct rules rules;
    struct stacks *stacks;
    struct drafts *drafts; /* if set, stacks go there, and their ids are those of drafts */
    uint32_t depth;
    uint64_t seed; /* the channel's, when the next two were begun */
    struct full_stepper *stepper;
    struct known_frame
        *last_callers; /* an stb_ds array: those of the last stack, outermost first */
    enum stack_root last_root;
    struct jit_code *jit;
};

void unwinder_init(struct unwinder *unwinder, struct modules *modules, struct stacks *stacks,
                   const struct channel_view *view);
void unwinder_destroy(struct unwinder *unwinder);

/* A stack that an engine has walked by the published rules. */
uint32_t unwinder_take(struct unwinder *unwinder, const uint64_t *pcs, size_t count,
                       enum walk_end end);

/*
 * Unwinds a thread that waits at the entry of a function, and publishes the rules that it needs.
 * Unless `keep`, that is all, and the result is 0.
 */
uint32_t unwinder_unwind(struct unwinder *unwinder, const struct cpu_state *cpu, bool keep);
