/* The steps of a walk that need more than sp, fp and the stack that is in view. Freestanding. */
#pragma once

#include "tracer/capture/walk.h"

/* The callee-saved registers other than fp, as they are in the frame that a walk has reached. */
struct kept_registers {
    uint64_t values[CPU_KEPT_REGISTERS];
    unsigned known; /* a bit for each */
};

static inline struct kept_registers kept_registers_at_entry(const struct cpu_state *cpu)
{
    struct kept_registers kept = {.known = (1 << CPU_KEPT_REGISTERS) - 1};
    for (unsigned i = 0; i < CPU_KEPT_REGISTERS; i++)
        kept.values[i] = cpu->reg[cpu_kept_register(i)];
    return kept;
}

/* As walk_step, but it follows those registers too, and so can take a RULE_REGISTER. */
SELDOM enum walk_end walk_step_with_registers(union rule rule, struct stack_window *window,
                                              struct frame *frame, struct kept_registers *kept)
{
    enum walk_end end = WALK_NEEDS_RECORDER;
    if (rule.type != RULE_REGISTER) {
        end = walk_step(rule, window, frame);
    } else if (rule.detail < CPU_KEPT_REGISTERS && kept->known >> rule.detail & 1) {
        uint64_t frame_end = kept->values[rule.detail] + (uint64_t)(int64_t)rule.offset;
        end = frame_end > frame->sp ? walk_leave(rule, window, frame, frame_end) : WALK_BROKEN;
    }
    for (unsigned i = 0; end == WALK_GOES_ON && i < CPU_KEPT_REGISTERS; i++) {
        unsigned place = rule.type == RULE_PROBE ? KEPT_UNCHANGED : rule_kept_place(rule, i);
        if (place == KEPT_UNCHANGED)
            continue;
        bool found = place != KEPT_UNKNOWN &&
                     stack_read(window, frame->sp - place * sizeof(uint64_t), &kept->values[i]);
        kept->known = (kept->known & ~(1u << i)) | (unsigned)found << i;
    }
    return end;
}

/*
 * On a coroutine's stack the probe knows no bounds, and has to ask the kernel before it reads
 * another page. A crossing remembers what came of that for one frame at one place: that the page
 * held a caller, or that the stack ended there. Only a caller that is real code makes a page count
 * as readable, since the frame is then no made-up one at the top of the stack, and its whole extent
 * stays mapped for as long as it exists.
 */
enum { CROSSING_OUTCOME_MASK = 7 }; /* an enum walk_end, below the bits of the key */

/* As walk_step, for a RULE_SP or RULE_FP whose frame ends at `end`, outside the window. */
SELDOM enum walk_end walk_cross(const struct channel_view *view, union rule rule,
                                struct stack_window *window, struct frame *frame, uint64_t end)
{
    struct channel *shared = view->shared;
    uint64_t key = channel_mix(SHARED_LOAD(view->walks->generation), frame->pc);
    key = channel_mix(channel_mix(key ^ SHARED_LOAD(shared->seed), frame->sp), end);
    uint64_t *crossing = &view->walks->crossings[key % LAST_WALKS_CROSSINGS];
    key &= ~(uint64_t)CROSSING_OUTCOME_MASK;
    uint64_t remembered = SHARED_LOAD(*crossing) ^ key;
    if (remembered == WALK_WHOLE || remembered == WALK_BROKEN)
        return (enum walk_end)remembered;
    if (remembered == WALK_GOES_ON) {
        window->low =
            end + (uint64_t)(rule.saved_fp < CPU_RETURN_SLOT ? rule.saved_fp : CPU_RETURN_SLOT);
        window->size = cpu_page_up(end) - window->low;
        return walk_step(rule, window, frame);
    }

    enum walk_end outcome = walk_step(rule, window, frame);
    union rule next = walk_rule(walk_rules(view), frame->pc);
    if (outcome == WALK_GOES_ON && next.type == RULE_NOT_CODE)
        outcome = WALK_BROKEN;
    if (outcome != WALK_GOES_ON || next.type != RULE_UNKNOWN)
        SHARED_STORE(*crossing, key | outcome);
    return outcome;
}
