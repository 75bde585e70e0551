/*
 * Rules for frames that have no unwind data, or wrong data. A rule is certain if the code itself
 * shows it, or the runtime promises it. Otherwise the frame pointer is followed, which skips
 * callers without a sign if the frame has none.
 */
#pragma once

#include "tracer/protocol/rule.h"
#include "tracer/recorder/hooks/modules.h"

struct guess {
    enum rule_type type;
    int32_t offset, saved_fp; /* as in a `union rule` */
    bool certain;
};

/* What a process's JIT compiler does with the frame pointer. */
enum jit_habit {
    JIT_NOT_EXAMINED,
    JIT_UNKNOWN,
    JIT_KEEPS_FP,
    JIT_REUSES_FP, /* and its frames change size, so not even their code can be trusted */
};

/* For a return address in a module that has no unwind data for it. */
struct guess guess_in_module(const struct module *module, uint64_t pc);

/* For one in no module. `*habit` is worked out if it has not been. */
struct guess guess_in_jit_code(const struct modules *modules, enum jit_habit *habit, uint64_t pc);

/* Whether `pc` is where Go's runtime changes stacks, which its unwind data does not describe. */
bool guess_go_stack_switch(const struct module *module, uint64_t pc, struct guess *guess);
