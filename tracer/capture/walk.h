/*
 * Steps through a stack by the per-address rules that the recorder has published. The probe walks
 * its own stack, and the holder a copy of a stopped thread's. Freestanding.
 */
#pragma once

#include "tracer/protocol/send.h"

/* The part of a stack that can be read now. Outside the probe, address A is copied to A + shift. */
struct stack_window {
    uint64_t low, size, shift;
    /* Moves the window over the word at `address`, if that is readable. */
    bool (*move)(struct stack_window *window, uint64_t address);
};

struct frame {
    uint64_t pc; /* a return address, or one past an interrupted instruction's start */
    uint64_t sp, fp;
};

HOT bool stack_shows(const struct stack_window *window, uint64_t address)
{
    return address - window->low < window->size;
}

/* For an aligned address that the window shows. */
HOT uint64_t stack_word(const struct stack_window *window, uint64_t address)
{
    uint64_t own = __STDC_HOSTED__ ? address + window->shift : address;
    return *(const uint64_t __attribute__((may_alias)) *)own;
}

HOT bool stack_read(struct stack_window *window, uint64_t address, uint64_t *word)
{
    if (__builtin_expect(!stack_shows(window, address) || address % 8, 0) &&
        (address % 8 || !window->move(window, address)))
        return false;
    *word = stack_word(window, address);
    return true;
}

/* The table of rules, at the size that it has grown to by now. */
struct rule_table {
    const struct rule_entry *entries;
    uint32_t mask;
};

HOT struct rule_table walk_rules(const struct channel_view *view)
{
    return (struct rule_table){view->rules,
                               SHARED_LOAD(view->shared->rule_mask) & view->most_rule_mask};
}

HOT union rule walk_rule(struct rule_table table, uint64_t pc)
{
    const struct rule_entry *entry = channel_first_rule(table.entries, table.mask, pc);
    for (int i = 0; i < CHANNEL_RULE_PROBES; i++, entry++) {
        if (__builtin_expect(SHARED_LOAD(entry->pc) != pc, 0))
            continue;
        union rule rule = {.word = SHARED_LOAD(entry->rule.word)};
        /* In a full table, the recorder may have given the entry to another address meanwhile. */
        if (__builtin_expect(SHARED_LOAD(entry->pc) == pc, 1))
            return rule;
    }
    return (union rule){.word = 0};
}

/* The caller's frame, for a thread at the first instruction of a function. */
HOT bool walk_begin(const struct cpu_state *cpu, struct stack_window *window, struct frame *frame)
{
    frame->sp = cpu->reg[CPU_SP] + CPU_CALL_PUSH;
    frame->fp = cpu->reg[CPU_FP];
    return stack_read(window, cpu->reg[CPU_SP], &frame->pc);
}

HOT bool walk_is_plain(union rule rule)
{
    return rule.type == RULE_SP || rule.type == RULE_FP;
}

/* Where the frame ends, if its rule is plain. */
HOT uint64_t walk_plain_end(union rule rule, const struct frame *frame)
{
    return (rule.type == RULE_FP ? frame->fp : frame->sp) + (uint64_t)(int64_t)rule.offset;
}

/* Many frames save fp and many do not, so a branch here would often be mispredicted. */
HOT uint64_t walk_next_fp(union rule rule, const struct stack_window *window, uint64_t end,
                          uint64_t fp)
{
    int64_t from_end = rule.saved_fp ? rule.saved_fp : CPU_RETURN_SLOT;
    uint64_t saved = stack_word(window, end + (uint64_t)from_end);
    __asm__("" : "+r"(saved)); /* or the compiler would load it only if it is needed */
    return rule.saved_fp ? saved : fp;
}

/* Takes the usual step, by a plain rule and within the window, or returns false. */
HOT bool walk_step_quickly(union rule rule, const struct stack_window *window, struct frame *frame)
{
    uint64_t end = walk_plain_end(rule, frame);
    if (!walk_is_plain(rule) || end <= frame->sp || (end | (uint64_t)rule.saved_fp) % 8 ||
        !stack_shows(window, end + (uint64_t)CPU_RETURN_SLOT) ||
        !rule_saves_inside(rule, end - frame->sp) ||
        !stack_shows(window, frame->sp + (uint64_t)CPU_RETURN_SLOT))
        return false;
    frame->pc = stack_word(window, end + (uint64_t)CPU_RETURN_SLOT);
    frame->fp = walk_next_fp(rule, window, end, frame->fp);
    frame->sp = end;
    return true;
}

/* Goes on to the caller of a frame that ends at `end`. */
static inline enum walk_end walk_leave(union rule rule, struct stack_window *window,
                                       struct frame *frame, uint64_t end)
{
    if ((rule.saved_fp && !stack_read(window, end + (uint64_t)rule.saved_fp, &frame->fp)) ||
        !stack_read(window, end + (uint64_t)CPU_RETURN_SLOT, &frame->pc))
        return WALK_BROKEN;
    frame->sp = end;
    return frame->pc ? WALK_GOES_ON : WALK_WHOLE;
}

static inline enum walk_end walk_leave_handler(struct stack_window *window, struct frame *frame)
{
    if (!stack_read(window, frame->sp + CPU_SIGNAL_FP, &frame->fp) ||
        !stack_read(window, frame->sp + CPU_SIGNAL_PC, &frame->pc) ||
        !stack_read(window, frame->sp + CPU_SIGNAL_SP, &frame->sp))
        return WALK_BROKEN;
    frame->pc++;
    return WALK_GOES_ON;
}

static __attribute__((noinline, unused)) enum walk_end
walk_step(union rule rule, struct stack_window *window, struct frame *frame)
{
    uint64_t offset = (uint64_t)(int64_t)rule.offset, end;
    switch (rule.type) {
    case RULE_SP:
    case RULE_FP:
    case RULE_PROBE:
        end = walk_plain_end(rule, frame);
        break;
    case RULE_FP_SWITCH:
        return walk_leave(rule, window, frame, frame->fp + offset);
    case RULE_FP_DEREF:
        if (!stack_read(window, frame->fp + offset, &end) ||
            !stack_read(window, frame->fp, &frame->fp))
            return WALK_BROKEN;
        break;
    case RULE_SP_DEREF:
        if (!stack_read(window, frame->sp + offset, &end))
            return WALK_BROKEN;
        end += rule.detail * sizeof(uint64_t);
        break;
    case RULE_SIGNAL:
        return walk_leave_handler(window, frame);
    case RULE_OUTERMOST:
        return WALK_WHOLE;
    case RULE_NOT_CODE:
        return WALK_BROKEN;
    default:
        return WALK_NEEDS_RECORDER;
    }
    return end > frame->sp ? walk_leave(rule, window, frame, end) : WALK_BROKEN;
}

static inline bool walk_shows(union rule rule)
{
    return rule.type != RULE_PROBE && rule.type != RULE_NOT_CODE;
}

/* A handler returns to the very start of the signal trampoline, which follows no call. */
static inline uint64_t walk_shown_pc(union rule rule, uint64_t pc)
{
    return pc + (rule.type == RULE_SIGNAL);
}

/* Quicker, for each frame of a stack. The result needs a channel_mix. */
HOT uint64_t walk_add_frame(uint64_t hash, uint64_t pc)
{
    hash = (hash ^ pc) * UINT64_C(0x9e3779b97f4a7c15);
    return hash << 32 | hash >> 32;
}
