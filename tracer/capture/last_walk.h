/*
 * Walks a stack with the help of the thread's last walk, and sends only what is new. Freestanding.
 *
 * A step from one frame to the next is a chain of dependent loads. But most of a stack is as it was
 * at the last allocation, so a walk goes only until it meets a frame of the last one, at the same
 * sp and pc. From there it checks that the same return addresses are in the same places, which the
 * CPU can do all at once, and takes over the hash of those callers.
 *
 *   frames[0]                                                        frames[depth - 1]
 *   | main | serve | parse | lex |            (free)            | grow | append |
 *    \_____ joined here __/  dropped                             \__ new, pushed from the end,
 *                                                                    and then moved down
 *
 * The recorder keeps a copy of what was last sent from each walk, so a new stack is sent as the
 * number of outer frames that it shares with that copy, and the frames that differ.
 */
#pragma once

#include "tracer/capture/rare_steps.h"

/* Threads have a walk each while there are enough. Returns NULL if all are in use. */
HOT struct last_walk *last_walk_take(const struct channel_view *view, uint32_t tid)
{
    for (uint32_t i = 0; i <= view->walk_mask; i++) {
        uint32_t index = (tid + i) & view->walk_mask;
        struct last_walk *walk = &view->walks->walks[index];
        if (__builtin_expect(!__atomic_exchange_n(&walk->busy, 1, __ATOMIC_ACQUIRE), 1)) {
            walk->frames = &view->walks->frames[(size_t)index * view->depth];
            return walk;
        }
    }
    return NULL;
}

HOT void last_walk_release(struct last_walk *walk)
{
    SHARED_STORE(walk->busy, 0);
}

/* Whether the stack still ends as it did, at the outermost frame of the last walk. */
static __attribute__((noinline, unused)) bool last_walk_ends_alike(const struct channel_view *view,
                                                                   const struct last_walk *walk,
                                                                   struct stack_window window,
                                                                   uint64_t fp)
{
    struct frame frame = {walk->frames[0].pc, walk->frames[0].sp, fp};
    union rule rule = walk->frames[0].rule;
    __attribute__((unused)) uint64_t frame_end = walk_plain_end(rule, &frame);
    enum walk_end end =
        !__STDC_HOSTED__ && !stack_shows(&window, frame_end + (uint64_t)CPU_RETURN_SLOT)
            ? walk_cross(view, rule, &window, &frame, frame_end)
            : walk_step(rule, &window, &frame);
    if (end == WALK_GOES_ON && walk_rule(walk_rules(view), frame.pc).type == RULE_NOT_CODE)
        end = WALK_BROKEN;
    return end == walk->end;
}

/* 0 if the frame's return address is still where it was. */
HOT uint64_t last_walk_change(const struct stack_window *window, const struct walked_frame *frame)
{
    return stack_word(window, frame->sp + (uint64_t)CPU_RETURN_SLOT) ^ frame->pc;
}

/*
 * Checks the callers of `joint`, a frame of the last walk that this one has reached with `fp`.
 * Returns NULL if they are the same, or else the first that is not. All must be in the window.
 */
HOT const struct walked_frame *last_walk_check(const struct channel_view *view,
                                               const struct last_walk *walk,
                                               const struct walked_frame *joint,
                                               const struct stack_window *window, uint64_t fp)
{
    const struct walked_frame *frame = joint, *outermost = walk->frames;
    for (; frame > outermost && frame >= outermost + walk->fixed; frame--) {
        uint64_t end = frame[-1].sp;
        union rule rule = frame->rule;
        if (stack_word(window, end + (uint64_t)CPU_RETURN_SLOT) != frame[-1].pc)
            return frame - 1;
        if ((rule.type == RULE_FP) & (fp + (uint64_t)(int64_t)rule.offset != end))
            return frame - 1;
        fp = walk_next_fp(rule, window, end, fp);
    }
    for (; frame >= outermost + 4; frame -= 4)
        if (last_walk_change(window, frame - 1) | last_walk_change(window, frame - 2) |
            last_walk_change(window, frame - 3) | last_walk_change(window, frame - 4))
            break;
    for (; frame > outermost; frame--)
        if (last_walk_change(window, frame - 1))
            return frame - 1;
    bool ends_alike =
        outermost->rule.type == RULE_OUTERMOST || last_walk_ends_alike(view, walk, *window, fp);
    return ends_alike ? NULL : outermost;
}

/* A walk that is under way. */
struct walker {
    struct frame frame;
    struct walked_frame *fresh; /* the new frame that was pushed last */
    struct walked_frame *old;   /* just past the frames of the last walk that may yet be joined */
};

HOT void last_walk_pass_inner_frames(const struct last_walk *walk, struct walker *walker)
{
    struct walked_frame *old = walker->old < walker->fresh ? walker->old : walker->fresh;
    while (old > walk->frames && old[-1].sp < walker->frame.sp)
        old--;
    walker->old = old;
}

/* Returns whether the walk has reached a frame from which the stack is as it was. */
HOT bool last_walk_join(const struct channel_view *view, const struct last_walk *walk,
                        struct walker *walker, const struct stack_window *window)
{
    last_walk_pass_inner_frames(walk, walker);
    struct walked_frame *joint = walker->old - 1;
    if (walker->old == walk->frames || joint->sp != walker->frame.sp ||
        joint->pc != walker->frame.pc ||
        !stack_shows(window, walker->frame.sp + (uint64_t)CPU_RETURN_SLOT) ||
        !stack_shows(window, walk->frames[0].sp + (uint64_t)CPU_RETURN_SLOT))
        return false;
    const struct walked_frame *different =
        last_walk_check(view, walk, joint, window, walker->frame.fp);
    if (different)
        walker->old = (struct walked_frame *)different;
    return !different;
}

/* Any step but the usual one. `kept` is NULL until a frame has needed it. */
static __attribute__((noinline, unused)) enum walk_end
last_walk_step_slowly(const struct channel_view *view, const struct last_walk *walk,
                      struct walker *walker, struct stack_window *window, union rule rule,
                      struct kept_registers *kept)
{
    struct frame *frame = &walker->frame;
    uint64_t frame_end = walk_plain_end(rule, frame);
    bool is_plain = walk_is_plain(rule) && rule_saves_inside(rule, frame_end - frame->sp);
    /* The holder reads the stack through the kernel anyway. */
    bool crosses =
        !__STDC_HOSTED__ && is_plain && !stack_shows(window, frame_end + (uint64_t)CPU_RETURN_SLOT);
    enum walk_end end = kept      ? walk_step_with_registers(rule, window, frame, kept)
                        : crosses ? walk_cross(view, rule, window, frame, frame_end)
                                  : walk_step(rule, window, frame);
    /* last_walk_check cannot repeat such a step, so no walk may join inside of it. */
    if (!is_plain && rule.type != RULE_OUTERMOST && rule.type != RULE_NOT_CODE)
        for (struct walked_frame *inner = walker->fresh;
             inner < walk->frames + view->depth && inner->sp; inner++)
            inner->sp = 0;
    return end;
}

/* The usual frames, in a loop of their own that fits in the registers. Stops at any other. */
HOT void last_walk_push_simple_frames(const struct last_walk *walk, struct rule_table rules,
                                      struct walker *walker, const struct stack_window *shown)
{
    const struct stack_window window = *shown;
    struct walked_frame *const frames = walk->frames, *fresh = walker->fresh;
    struct frame frame = walker->frame;
    if (frame.sp % 8 || !stack_shows(&window, frame.sp + (uint64_t)CPU_RETURN_SLOT))
        return;
    last_walk_pass_inner_frames(walk, walker);
    const struct walked_frame *old = walker->old - (walker->old > frames);
    while (fresh > frames && old >= frames + 2) {
        /* To pass at most two frames needs no branch, which would often be mispredicted. */
        old -= (old[0].sp < frame.sp) + (old[-1].sp < frame.sp);
        if (!((old->sp ^ frame.sp) | (old->pc ^ frame.pc)))
            break;
        union rule rule = walk_rule(rules, frame.pc);
        uint64_t end = frame.sp + (uint32_t)rule.offset;
        if (!rule_is_simple(rule) || !stack_shows(&window, end + (uint64_t)CPU_RETURN_SLOT))
            break;
        uint64_t caller = stack_word(&window, end + (uint64_t)CPU_RETURN_SLOT);
        if (!caller)
            break;
        fresh--;
        fresh->pc = frame.pc;
        fresh->sp = frame.sp;
        fresh->rule = rule;
        frame = (struct frame){caller, end, walk_next_fp(rule, &window, end, frame.fp)};
    }
    walker->fresh = fresh;
    walker->frame = frame;
    walker->old = old < walker->old ? (struct walked_frame *)old + 1 : walker->old;
}

/* Pushes frames until the walk ends, or with WALK_GOES_ON until it has joined the last one. */
HOT enum walk_end last_walk_push_frames(const struct channel_view *view,
                                        const struct last_walk *walk, struct walker *result,
                                        struct stack_window *window, struct kept_registers *kept)
{
    struct rule_table rules = walk_rules(view);
    struct walker walker = *result;
    enum walk_end end = WALK_GOES_ON;
    while (end == WALK_GOES_ON) {
        if (!kept)
            last_walk_push_simple_frames(walk, rules, &walker, window);
        if (last_walk_join(view, walk, &walker, window))
            break;
        union rule rule = walk_rule(rules, walker.frame.pc);
        if (__builtin_expect(walk_shows(rule), 1)) {
            if (walker.fresh == walk->frames) {
                end = rule.type == RULE_UNKNOWN ? WALK_NEEDS_RECORDER : WALK_TOO_DEEP;
                break;
            }
            walker.fresh--;
            walker.fresh->pc = walk_shown_pc(rule, walker.frame.pc);
            walker.fresh->sp = walker.frame.sp;
            walker.fresh->rule = rule;
        }
        if (__builtin_expect(!kept && walk_step_quickly(rule, window, &walker.frame), 1)) {
            end = walker.frame.pc ? WALK_GOES_ON : WALK_WHOLE;
        } else {
            /* Through a copy, so that `walker` can stay in registers. */
            *result = walker;
            end = last_walk_step_slowly(view, walk, result, window, rule, kept);
            walker.frame = result->frame;
        }
    }
    *result = walker;
    return end;
}

/* Moves the new frames down behind those that were joined, and hashes them. */
HOT void last_walk_settle(const struct channel_view *view, struct last_walk *walk,
                          const struct walker *walker, enum walk_end end)
{
    struct walked_frame *frames = walk->frames, *to = end == WALK_GOES_ON ? walker->old : frames;
    uint64_t hash = to > frames ? to[-1].hash : walk->seed;
    const struct walked_frame *from = walker->fresh, *last = frames + view->depth;
    uint32_t index = (uint32_t)(to - frames);
    /* What was sent stays the same while each new frame equals the one that it replaces. */
    uint32_t sent =
        walk->sent < walker->fresh - frames ? walk->sent : (uint32_t)(walker->fresh - frames);
    uint32_t same = index < sent ? index : sent;
    uint32_t fixed = index < walk->fixed ? index : walk->fixed;
    for (; from < last; from++, to++, index++) {
        uint64_t pc = from->pc, sp = from->sp, rule = from->rule.word;
        same += (same == index) & (index < sent) & (to->pc == pc);
        fixed += (fixed == index) & rule_word_has_type(rule, index ? RULE_SP : RULE_OUTERMOST);
        hash = walk_add_frame(hash, pc);
        *to = (struct walked_frame){pc, sp, hash, {.word = rule}};
    }
    walk->fixed = fixed;
    walk->count = (uint32_t)(to - frames);
    walk->sent = same;
    if (end != WALK_GOES_ON)
        walk->end = end;
}

HOT void last_walk_run(const struct channel_view *view, struct last_walk *walk,
                       const struct cpu_state *cpu, struct stack_window *window,
                       struct kept_registers *kept)
{
    bool may_join = walk->end == WALK_WHOLE || walk->end == WALK_BROKEN;
    struct walker walker = {.fresh = walk->frames + view->depth,
                            .old = walk->frames + (may_join ? walk->count : 0)};
    enum walk_end end = walk_begin(cpu, window, &walker.frame)
                            ? last_walk_push_frames(view, walk, &walker, window, kept)
                            : WALK_BROKEN;
    last_walk_settle(view, walk, &walker, end);
}

/* Few frames need more registers than sp and fp, so those are followed only on a second try. */
SELDOM void last_walk_run_with_registers(const struct channel_view *view, struct last_walk *walk,
                                         const struct cpu_state *cpu, struct stack_window *window)
{
    struct kept_registers kept = kept_registers_at_entry(cpu);
    last_walk_run(view, walk, cpu, window, &kept);
}

static inline uint64_t last_walk_hash(const struct last_walk *walk)
{
    uint64_t hash = channel_mix(walk->count ? walk->frames[walk->count - 1].hash : 0, walk->end);
    return hash == STACK_NONE ? hash + 1 : hash;
}

/* Makes `walk` that of a thread at the entry of a function. Returns the stack's hash. */
static __attribute__((noinline, unused)) uint64_t last_walk_update(const struct channel_view *view,
                                                                   struct last_walk *walk,
                                                                   const struct cpu_state *cpu,
                                                                   struct stack_window *window)
{
    uint64_t seed = SHARED_LOAD(view->shared->seed);
    if (__builtin_expect(walk->seed != seed, 0)) {
        walk->count = walk->sent = 0;
        walk->seed = seed;
    }
    __attribute__((unused)) struct stack_window at_entry = *window;
    last_walk_run(view, walk, cpu, window, NULL);
    if (__builtin_expect(walk->end == WALK_NEEDS_RECORDER, 0) && walk->count &&
        walk->frames[0].rule.type == RULE_REGISTER) {
        /* The holder's window is a buffer, which has been filled anew. */
        if (!__STDC_HOSTED__)
            *window = at_entry;
        last_walk_run_with_registers(view, walk, cpu, window);
    }
    return last_walk_hash(walk);
}

/* Tells the recorder what the walk's hash stands for. Returns false if that was dropped. */
static __attribute__((noinline, unused)) bool last_walk_send(const struct channel_view *view,
                                                             struct last_walk *walk)
{
    uint32_t count = walk->count;
    struct event event = {.op = OP_FRAMES, .walk = (uint32_t)(walk - view->walks->walks)};
    while (walk->sent + EVENT_STACK_FRAMES < count) {
        event.first_frame = (uint16_t)walk->sent;
        for (uint32_t i = 0; i < EVENT_FRAMES; i++)
            event.frames[i] = walk->frames[walk->sent + i].pc;
        if (!send_event(view, event))
            return false;
        walk->sent += EVENT_FRAMES;
    }
    event.op = OP_STACK;
    event.flags = walk->end & 7;
    event.frame_count = (uint16_t)count;
    event.stack.hash = last_walk_hash(walk);
    for (uint32_t i = 0; i < EVENT_STACK_FRAMES && i < count; i++)
        event.stack.innermost[i] = walk->frames[count - 1 - i].pc;
    if (!send_event(view, event))
        return false;
    walk->sent = count;
    return true;
}
