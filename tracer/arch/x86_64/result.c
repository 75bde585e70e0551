/* Reads the result of a function that only returns an address, without calling it. */
#include "tracer/arch/x86_64/decode.h"

static bool is_result_register(const cs_x86_op *operand)
{
    return operand->type == X86_OP_REG &&
           (operand->reg == X86_REG_RAX || operand->reg == X86_REG_EAX);
}

/* `next` is the address of the next instruction, and `before` what the result was until now. */
static struct code_result assigned(const cs_insn *decoded, uint64_t next, struct code_result before)
{
    const cs_x86_op *source = &decoded->detail->x86.operands[1];
    bool moves = decoded->id == X86_INS_MOV || decoded->id == X86_INS_MOVABS;
    if (moves && source->type == X86_OP_IMM)
        return (struct code_result){.address = (uint64_t)source->imm};
    if ((!moves && decoded->id != X86_INS_LEA) || source->type != X86_OP_MEM ||
        source->mem.index != X86_REG_INVALID)
        return (struct code_result){0};
    uint64_t displacement = (uint64_t)source->mem.disp;
    if (source->mem.base == X86_REG_RIP)
        return (struct code_result){next + displacement, moves};
    if (source->mem.base == X86_REG_INVALID)
        return (struct code_result){displacement, moves};
    if (source->mem.base == X86_REG_RAX && before.address && !before.is_stored)
        return (struct code_result){before.address + displacement, moves};
    return (struct code_result){0};
}

struct code_result code_fixed_result(struct code_span function)
{
    struct code_result result = {0};
    struct instruction instruction;
    while (x86_decode(&function, &instruction) && instruction.detail) {
        const cs_x86 *x86 = &instruction.detail->detail->x86;
        if (instruction.detail->id == X86_INS_RET)
            return result;
        if (instruction.flow != FLOW_PLAIN && instruction.flow != FLOW_PADDING)
            break;
        if (x86->op_count > 0 && is_result_register(&x86->operands[0]))
            result = x86->op_count == 2 ? assigned(instruction.detail, function.address, result)
                                        : (struct code_result){0};
    }
    return (struct code_result){0};
}
