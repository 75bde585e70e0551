/* Turns the stacks of one process into ids in the trace. */
#pragma once

#include "tracer/capture/walk.h"
#include "tracer/recorder/stacks/drafts.h"
#include "tracer/recorder/stacks/rules.h"
#include "tracer/recorder/stacks/stacks.h"

/* The frames of a stack, with the nodes that were found for them. Starts zeroed. */
struct call_path {
    struct path_frame {
        uint64_t pc;
        uint32_t location, node;
        bool guessed; /* the rule of this frame or of a caller is a guess */
    } * frames;       /* an stb_ds array, outermost first */
    size_t located;   /* this many have `location` and `guessed`, as of `seed`... */
    size_t linked;    /* ...and this many have `node`, below `root` */
    uint64_t seed;
    enum stack_root root;
};

void call_path_set(struct call_path *path, size_t index, uint64_t pc);
void call_path_destroy(struct call_path *path);

struct unwinder {
    struct rules rules;
    struct stacks *stacks;
    struct drafts *drafts; /* if set, stacks go there, and their ids are those of drafts */
    uint32_t depth;
    uint64_t seed; /* the channel's, when `stepper` was made */
    struct full_stepper *stepper;
    struct call_path unwound; /* the last stack that it has unwound itself */
    struct jit_code *jit;
};

void unwinder_init(struct unwinder *unwinder, struct modules *modules, struct stacks *stacks,
                   const struct channel_view *view);
void unwinder_destroy(struct unwinder *unwinder);

/* Generated code that its perf map has renamed makes new stacks from here on. */
void unwinder_forget_replaced_code(struct unwinder *unwinder);

/* The first `count` frames of `path`, which an engine has walked by the published rules. */
uint32_t unwinder_take(struct unwinder *unwinder, struct call_path *path, size_t count,
                       enum walk_end end);

/*
 * Unwinds a thread that waits at the entry of a function, and publishes the rules that it needs.
 * Unless `keep`, that is all, and the result is 0.
 */
uint32_t unwinder_unwind(struct unwinder *unwinder, const struct cpu_state *cpu, bool keep);
