/*
 * Walks a stack by the per-address rules that the recorder has published. The probe walks its own
 * stack, and the holder a copy of a stopped thread's. Freestanding.
 */
#pragma once

#include "tracer/protocol/send.h"

/* Keeps the compiler from rewriting an address in a way that takes more steps in a row. */
#define HIDE(value) __asm__("" : "+r"(value))

/* The part of a stack that can be read now. Address A is at A + shift in our own memory. */
struct stack_window {
    uint64_t low, size, shift;
    /* Moves the window over the word at `address`, if that is readable. */
    bool (*move)(struct stack_window *window, uint64_t address);
};

struct frame {
    uint64_t pc; /* a return address, or one past an interrupted instruction's start */
    uint64_t sp, fp;
};

HOT bool stack_read(struct stack_window *window, uint64_t address, uint64_t *word)
{
    uint64_t offset = address - window->low;
    if (__builtin_expect(offset >= window->size || address % 8, 0) &&
        (address % 8 || !window->move(window, address)))
        return false;
    *word = *(const uint64_t __attribute__((may_alias)) *)(address + window->shift);
    return true;
}

HOT uint32_t walk_rule_mask(const struct channel *shared)
{
    return SHARED_LOAD(shared->rule_mask) & (CHANNEL_RULES - 1);
}

HOT union rule walk_rule(const struct channel *shared, uint32_t mask, uint64_t pc)
{
    const struct rule_entry *entry = channel_first_rule(shared->rules, mask, pc);
    for (int i = 0; i < CHANNEL_RULE_PROBES; i++, entry++)
        if (__builtin_expect(SHARED_LOAD(entry->pc) == pc, 1))
            return (union rule){.word = SHARED_LOAD(entry->rule.word)};
    return (union rule){.word = 0};
}

/* The caller's frame, for a thread at the first instruction of a function. */
HOT bool walk_begin(const struct cpu_state *cpu, struct stack_window *window, struct frame *frame)
{
    frame->sp = cpu->reg[CPU_SP] + CPU_CALL_PUSH;
    frame->fp = cpu->reg[CPU_FP];
    return stack_read(window, cpu->reg[CPU_SP], &frame->pc);
}

HOT enum walk_end walk_step(union rule rule, struct stack_window *window, struct frame *frame)
{
    uint64_t offset = (uint64_t)(int64_t)rule.offset, end = frame->sp + offset;
    if (__builtin_expect(rule.type != RULE_SP, 0)) {
        if (rule.type == RULE_FP || rule.type == RULE_FP_SWITCH) {
            end = frame->fp + offset;
        } else if (rule.type == RULE_FP_DEREF) {
            if (!stack_read(window, frame->fp + offset, &end) ||
                !stack_read(window, frame->fp, &frame->fp))
                return WALK_BROKEN;
        } else if (rule.type == RULE_SIGNAL) {
            if (!stack_read(window, frame->sp + CPU_SIGNAL_FP, &frame->fp) ||
                !stack_read(window, frame->sp + CPU_SIGNAL_PC, &frame->pc) ||
                !stack_read(window, frame->sp + CPU_SIGNAL_SP, &frame->sp))
                return WALK_BROKEN;
            frame->pc++;
            return WALK_GOES_ON;
        } else if (rule.type != RULE_PROBE) {
            return rule.type == RULE_OUTERMOST  ? WALK_WHOLE
                   : rule.type == RULE_NOT_CODE ? WALK_BROKEN
                                                : WALK_NEEDS_RECORDER;
        }
        if (end <= frame->sp && rule.type != RULE_FP_SWITCH)
            return WALK_BROKEN;
    }
    /* Many frames save fp and many do not, so a branch here would often be mispredicted. */
    uint64_t saved_fp;
    int64_t from_end = rule.saved_fp ? rule.saved_fp : CPU_RETURN_SLOT;
    if (!stack_read(window, end + (uint64_t)from_end, &saved_fp) ||
        !stack_read(window, end + (uint64_t)CPU_RETURN_SLOT, &frame->pc))
        return WALK_BROKEN;
    frame->fp = rule.saved_fp ? saved_fp : frame->fp;
    frame->sp = end;
    return frame->pc ? WALK_GOES_ON : WALK_WHOLE;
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

/*
 * Steps over the usual frames, those of RULE_SP within the window, and adds them to the hash. Most
 * of the probe's time is spent here, so the frame pointer is only located, and read at the end.
 */
HOT bool walk_quickly(const struct channel *shared, uint32_t mask, struct stack_window *window,
                      struct frame *frame, uint64_t *hash, uint32_t *room)
{
    if (frame->sp - window->low > window->size || frame->sp % 8)
        return true;
    uint64_t pc = frame->pc, sp = frame->sp + window->shift, fp_at = 0;
    const uint64_t limit = window->low + window->size + window->shift;
    const struct rule_entry *rules = shared->rules;
    HIDE(rules);
    for (; *room; --*room) {
        const struct rule_entry *entry = channel_first_rule(rules, mask, pc);
        if (SHARED_LOAD(entry->pc) != pc)
            break;
        union rule rule = {.word = SHARED_LOAD(entry->rule.word)};
        uint64_t end = sp + (uint32_t)rule.offset,
                 saved_at = end + (uint64_t)(int64_t)rule.saved_fp;
        if (rule.type != RULE_SP || end > limit)
            break;
        *hash = walk_add_frame(*hash, pc);
        fp_at = saved_at != end ? saved_at : fp_at;
        HIDE(sp);
        pc = *(const uint64_t __attribute__((may_alias)) *)(sp + (uint32_t)rule.offset +
                                                            (uint64_t)CPU_RETURN_SLOT);
        sp = end;
    }
    frame->pc = pc;
    frame->sp = sp - window->shift;
    return !fp_at || stack_read(window, fp_at - window->shift, &frame->fp);
}

/* Hashes the stack, and sends its frames as `list` unless that is NULL. */
HOT enum walk_end walk_stack(const struct channel_view *view, const struct cpu_state *cpu,
                             struct stack_window *window, struct send_list *list, uint64_t *result)
{
    const struct channel *shared = view->shared;
    uint32_t mask = walk_rule_mask(shared), room = view->depth;
    uint64_t hash = SHARED_LOAD(shared->seed);
    struct frame frame;
    enum walk_end end = walk_begin(cpu, window, &frame) ? WALK_GOES_ON : WALK_BROKEN;
    while (end == WALK_GOES_ON) {
        bool intact = list || walk_quickly(shared, mask, window, &frame, &hash, &room);
        if (!intact || !frame.pc) {
            end = intact ? WALK_WHOLE : WALK_BROKEN;
            break;
        }
        union rule rule = walk_rule(shared, mask, frame.pc);
        if (__builtin_expect(rule.type == RULE_SP || walk_shows(rule), 1)) {
            if (room-- == 0) {
                end = rule.type == RULE_UNKNOWN ? WALK_NEEDS_RECORDER : WALK_TOO_DEEP;
                break;
            }
            hash = walk_add_frame(hash, frame.pc);
            if (list)
                send_list_add(view, list, walk_shown_pc(rule, frame.pc));
        }
        end = walk_step(rule, window, &frame);
    }
    hash = channel_mix(hash, end);
    *result = hash < STACK_LEAST_HASH ? hash + STACK_LEAST_HASH : hash;
    return end;
}
