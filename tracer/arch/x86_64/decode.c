#include "tracer/arch/x86_64/decode.h"

#include <string.h>

/* Capstone 4 lacks many VEX and EVEX forms. None of them branches, and their length is regular. */
static bool decode_vector(struct code_span code, struct instruction *instruction)
{
    uint8_t bytes[16] = {0};
    memcpy(bytes, code.bytes, code.size < sizeof bytes ? code.size : sizeof bytes);
    unsigned prefix = bytes[0] == 0xc5 ? 2 : bytes[0] == 0xc4 ? 3 : 4;
    unsigned map = prefix == 2 ? 1 : bytes[1] & (prefix == 3 ? 31u : 7u);
    unsigned opcode = bytes[prefix], size = prefix + 1;
    if (map == 0 || map == 4 || map > 6)
        return false;
    if (map != 1 || opcode != 0x77) { /* vzeroupper has no operands */
        unsigned mode = bytes[size] >> 6, base = bytes[size] & 7;
        size++;
        if (mode == 0 && base == 5)
            instruction->relative_at = (uint8_t)size;
        if (mode != 3 && base == 4)
            base = bytes[size++] & 7;
        size += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    }
    bool immediate = (opcode >= 0x70 && opcode <= 0x73) || (opcode >= 0xc2 && opcode <= 0xc6);
    instruction->size = (uint8_t)(size + (map == 3 || (map == 1 && immediate)));
    return instruction->size <= code.size;
}

static enum flow flow_of(csh handle, const cs_insn *decoded)
{
    bool direct = decoded->detail->x86.operands[0].type == X86_OP_IMM;
    switch (decoded->id) {
    case X86_INS_NOP:
        return FLOW_PADDING;
    case X86_INS_RET:
        return FLOW_LEAVES;
    case X86_INS_JMP:
        return direct ? FLOW_JUMP : FLOW_LEAVES;
    case X86_INS_CALL:
        return direct ? FLOW_CALL : FLOW_INDIRECT_CALL;
    case X86_INS_LOOP:
    case X86_INS_LOOPE:
    case X86_INS_LOOPNE:
    case X86_INS_JECXZ:
    case X86_INS_JRCXZ:
    case X86_INS_XBEGIN:
    case X86_INS_LJMP:
    case X86_INS_LCALL:
        return FLOW_FIXED;
    default:
        if (cs_insn_group(handle, decoded, CS_GRP_INT))
            return FLOW_FIXED;
        return cs_insn_group(handle, decoded, CS_GRP_JUMP) ? FLOW_BRANCH : FLOW_PLAIN;
    }
}

static bool decode_general(struct code_span code, struct instruction *instruction)
{
    /* Capstone builds its tables on each open, so one handle serves the process. */
    static csh handle;
    static cs_insn *decoded;
    if (!decoded) {
        if (cs_open(CS_ARCH_X86, CS_MODE_64, &handle) != CS_ERR_OK)
            return false;
        cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
        decoded = cs_malloc(handle);
    }
    size_t size = code.size;
    if (!decoded || !cs_disasm_iter(handle, &code.bytes, &size, &code.address, decoded))
        return false;

    const cs_x86 *x86 = &decoded->detail->x86;
    instruction->flow = flow_of(handle, decoded);
    instruction->size = (uint8_t)decoded->size;
    instruction->modrm_at = x86->encoding.modrm_offset;
    instruction->detail = decoded;
    if (x86->op_count && x86->operands[0].type == X86_OP_IMM)
        instruction->target = (uint64_t)x86->operands[0].imm;
    for (int i = 0; i < x86->op_count; i++) {
        const cs_x86_op *operand = &x86->operands[i];
        if (operand->type != X86_OP_MEM ||
            (operand->mem.base != X86_REG_RIP && operand->mem.base != X86_REG_EIP))
            continue;
        int32_t displacement = (int32_t)operand->mem.disp;
        instruction->relative_at = instruction->modrm_at + 1;
        if (operand->mem.base == X86_REG_EIP || instruction->relative_at + 4 > instruction->size ||
            memcmp(decoded->bytes + instruction->relative_at, &displacement, 4) != 0)
            instruction->flow = FLOW_FIXED;
    }
    return true;
}

bool x86_decode(struct code_span *code, struct instruction *instruction)
{
    *instruction = (struct instruction){.flow = FLOW_PLAIN};
    if (code->size == 0)
        return false;
    bool vector = code->bytes[0] == 0x62 || code->bytes[0] == 0xc4 || code->bytes[0] == 0xc5;
    if (!(vector ? decode_vector(*code, instruction) : decode_general(*code, instruction)))
        return false;
    *code = code_from(*code, code->address + instruction->size);
    return true;
}

struct code_span code_from(struct code_span text, uint64_t address)
{
    uint64_t skip = address - text.address;
    if (skip > text.size)
        return (struct code_span){text.bytes, address, 0};
    return (struct code_span){text.bytes + skip, address, text.size - skip};
}
