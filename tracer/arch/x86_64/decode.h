/* One decoded instruction. Private to this folder. */
#pragma once

#include <capstone/capstone.h>

#include "tracer/arch/code.h"

enum flow {
    FLOW_PLAIN,
    FLOW_PADDING,
    FLOW_JUMP,   /* to target */
    FLOW_BRANCH, /* to target, on a condition */
    FLOW_CALL,   /* of target */
    FLOW_INDIRECT_CALL,
    FLOW_LEAVES, /* a return or an indirect jump */
    FLOW_FIXED,  /* it cannot be moved */
};

struct instruction {
    enum flow flow;
    uint8_t size;
    uint8_t modrm_at;    /* 0 if it has none */
    uint8_t relative_at; /* the offset of a RIP-relative displacement, or 0 */
    uint64_t target;
    const cs_insn *detail; /* valid until the next decode; NULL for a vector instruction */
};

/* Decodes the start of `code`, and drops it from there. For one thread only. */
bool x86_decode(struct code_span *code, struct instruction *instruction);
