/* An unwind rule: how to get from a return address to the caller's frame. Freestanding. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum rule_type {
    RULE_UNKNOWN,
    RULE_SP,        /* the frame ends at sp + offset */
    RULE_FP,        /* at fp + offset */
    RULE_FP_SWITCH, /* likewise, and the caller is on another stack, which may lie lower */
    RULE_FP_DEREF,  /* at the address stored at fp + offset: a realigned stack */
    RULE_SP_DEREF,  /* `detail` words above the address stored at sp + offset */
    RULE_REGISTER,  /* at cpu_kept_register(`detail`) + offset */
    RULE_PROBE,     /* as RULE_SP, but the frame is ours and is not shown */
    RULE_SIGNAL,
    RULE_OUTERMOST,
    RULE_NOT_CODE,
    RULE_COMPLEX, /* only the recorder can tell */
};

union rule {
    struct {
        int32_t offset;
        int8_t saved_fp; /* from the frame's end, or 0 if fp is unchanged */
        uint8_t type : 4, detail : 4;
        uint16_t kept; /* where each of the other callee-saved registers is, in KEPT_BITS each */
    };
    uint64_t word;
};

/* A place that is neither of these says how many words below the frame's end a register is. */
enum { KEPT_UNKNOWN, KEPT_UNCHANGED, KEPT_BITS = 3, KEPT_MOST = (1 << KEPT_BITS) - 1 };

static inline unsigned rule_kept_place(union rule rule, unsigned index)
{
    return rule.kept >> KEPT_BITS * index & KEPT_MOST;
}

/* Whether fp is unchanged, or saved within a frame of this size. An epilogue may have popped it. */
static inline bool rule_saves_inside(union rule rule, uint64_t frame_size)
{
    return (uint64_t) - (int64_t)rule.saved_fp <= frame_size && rule.saved_fp <= 0;
}

/* On the whole word, since a compiler may take a bit field apart through memory, which is slow. */
static inline bool rule_word_has_type(uint64_t word, enum rule_type type)
{
    const uint64_t lowest_bit = (union rule){.type = 1}.word;
    return (word & 15 * lowest_bit) == type * lowest_bit;
}

/* A RULE_SP has this `detail` if its frame is aligned, and fp is unchanged or saved inside it. */
enum { RULE_SIMPLE = 1 };

static inline bool rule_is_simple(union rule rule)
{
    const union rule both = {.type = 15, .detail = 15};
    return (rule.word & both.word) == (union rule){.type = RULE_SP, .detail = RULE_SIMPLE}.word;
}

struct rule_entry {
    uint64_t pc;
    union rule rule;
};

/* How a walk of a stack by these rules has ended. */
enum walk_end {
    WALK_GOES_ON = 1,
    WALK_WHOLE,
    WALK_TOO_DEEP,
    WALK_BROKEN,
    WALK_NEEDS_RECORDER,
};
