/* An unwind rule: how to get from a return address to the caller's frame. Freestanding. */
#pragma once

#include <stdint.h>

enum rule_type {
    RULE_UNKNOWN,
    RULE_SP,        /* the frame ends at sp + offset */
    RULE_FP,        /* at fp + offset */
    RULE_FP_SWITCH, /* likewise, and the caller is on another stack, which may lie lower */
    RULE_FP_DEREF,  /* at the address stored at fp + offset: a realigned stack */
    RULE_PROBE,     /* as RULE_SP, but the frame is ours and is not shown */
    RULE_SIGNAL,
    RULE_OUTERMOST,
    RULE_NOT_CODE,
    RULE_COMPLEX, /* only the recorder can tell */
};

union rule {
    struct {
        int32_t offset;
        int16_t saved_fp; /* from the frame's end, or 0 if fp is unchanged */
        uint16_t type;
    };
    uint64_t word;
};

struct rule_entry {
    uint64_t pc;
    union rule rule;
};

/* How a walk of a stack by these rules has ended. */
enum walk_end {
    WALK_GOES_ON,
    WALK_WHOLE,
    WALK_TOO_DEEP,
    WALK_BROKEN,
    WALK_NEEDS_RECORDER,
};
