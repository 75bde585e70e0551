/* Moves instructions to another address. */
#include <string.h>

#include "tracer/arch/registers.h"
#include "tracer/arch/x86_64/decode.h"

struct mover {
    struct moved_code *moved;
    uint64_t from, to;
    bool too_far;
};

static void put(struct mover *mover, const void *bytes, size_t size)
{
    memcpy(mover->moved->bytes + mover->moved->size, bytes, size);
    mover->moved->size = (uint8_t)(mover->moved->size + size);
}

/* Makes the displacement at `at`, in the instruction just put, refer to `target`. */
static void aim(struct mover *mover, size_t at, uint64_t target)
{
    int64_t distance = (int64_t)(target - (mover->to + mover->moved->size));
    int32_t narrow = (int32_t)distance;
    mover->too_far |= narrow != distance;
    memcpy(mover->moved->bytes + at, &narrow, sizeof narrow);
}

static void put_jump(struct mover *mover, uint64_t target)
{
    put(mover, "\xe9\0\0\0", 5);
    aim(mover, mover->moved->size - 4u, target);
}

static void mark(struct mover *mover, uint64_t original, uint8_t pushed)
{
    mover->moved->places[mover->moved->place_count++] =
        (struct code_place){mover->moved->size, (uint8_t)(original - mover->from), pushed};
}

static void put_copy(struct mover *mover, struct code_span at,
                     const struct instruction *instruction)
{
    size_t start = mover->moved->size;
    put(mover, at.bytes, instruction->size);
    if (instruction->relative_at) {
        int32_t displacement;
        memcpy(&displacement, at.bytes + instruction->relative_at, sizeof displacement);
        aim(mover, start + instruction->relative_at,
            at.address + instruction->size + (uint64_t)(int64_t)displacement);
    }
}

/* A push and a jump, so that the callee sees the return address that has unwind data. */
static bool put_call(struct mover *mover, struct code_span at, const struct instruction *call)
{
    const cs_x86_op *operand = &call->detail->detail->x86.operands[0];
    if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RSP)
        return false;
    uint8_t jump_size = call->flow == FLOW_CALL ? CODE_JUMP_SIZE : call->size;
    put(mover, (uint8_t[]){0xff, 0x35, jump_size, 0, 0, 0}, 6); /* push the word after the jump */
    mark(mover, at.address, 8);
    if (call->flow == FLOW_CALL) {
        put_jump(mover, call->target);
    } else {
        uint8_t *modrm = &mover->moved->bytes[mover->moved->size + call->modrm_at];
        put_copy(mover, at, call);
        *modrm = (uint8_t)((*modrm & ~0x38) | 4 << 3);
    }
    uint64_t return_address = at.address + call->size;
    put(mover, &return_address, sizeof return_address);
    return true;
}

static bool put_instruction(struct mover *mover, struct code_span at,
                            const struct instruction *instruction)
{
    switch (instruction->flow) {
    case FLOW_FIXED:
        return false;
    case FLOW_CALL:
    case FLOW_INDIRECT_CALL:
        return put_call(mover, at, instruction);
    case FLOW_JUMP:
        put_jump(mover, instruction->target);
        return true;
    case FLOW_BRANCH: {
        const uint8_t *opcode = instruction->detail->detail->x86.opcode;
        uint8_t condition = opcode[opcode[0] == 0x0f] & 15;
        put(mover, (uint8_t[]){0x0f, 0x80 | condition, 0, 0, 0, 0}, 6);
        aim(mover, mover->moved->size - 4u, instruction->target);
        return true;
    }
    default:
        put_copy(mover, at, instruction);
        return true;
    }
}

static bool is_padding(struct code_span code, uint64_t until)
{
    struct instruction instruction;
    while (code.address < until) {
        bool trap = code.size && code.bytes[0] == CPU_TRAP;
        if (!x86_decode(&code, &instruction) || !(trap || instruction.flow == FLOW_PADDING))
            return false;
    }
    return true;
}

bool code_move(const uint8_t *bytes, size_t size, uint64_t from, size_t least, uint64_t to,
               struct moved_code *moved, struct error *error)
{
    *moved = (struct moved_code){0};
    struct mover mover = {moved, from, to, false};
    struct code_span code = {bytes, from, size};
    bool falls_through = true;
    while (falls_through && code.address < from + least) {
        struct code_span at = code;
        struct instruction instruction;
        if (!x86_decode(&code, &instruction))
            return FAIL(error, "it starts with an instruction that cannot be decoded");
        mark(&mover, at.address, 0);
        /* A thread may wait in a system call, where a jump that covers more would split it. */
        if (at.address == from && least <= CPU_SYSCALL_SIZE &&
            instruction.size == CPU_SYSCALL_SIZE &&
            memcmp(bytes, "\x0f\x05", CPU_SYSCALL_SIZE) == 0)
            instruction.flow = FLOW_PLAIN;
        if (!put_instruction(&mover, at, &instruction))
            return FAIL(error, "it starts with '%s %s', which cannot be moved",
                        instruction.detail->mnemonic, instruction.detail->op_str);
        bool calls = instruction.flow == FLOW_CALL || instruction.flow == FLOW_INDIRECT_CALL;
        falls_through = !calls && instruction.flow != FLOW_JUMP && instruction.flow != FLOW_LEAVES;
        if (calls && code.address < from + least)
            return FAIL(error, "a call returns into its first %zu bytes", least);
        if (!falls_through && !is_padding(code, from + least))
            return FAIL(error, "it is shorter than the %zu bytes of a jump", least);
    }
    if (falls_through) {
        mark(&mover, code.address, 0);
        put_jump(&mover, code.address);
    }
    moved->original_size = (uint8_t)(code.address - from);
    return !mover.too_far || FAIL(error, "there is no free address near enough to it");
}

bool code_leave_copy(const struct moved_code *moved, uint64_t copy, uint64_t original,
                     struct registers *registers)
{
    for (int i = 0; i < moved->place_count; i++) {
        struct code_place place = moved->places[i];
        if (REGISTERS_PC(registers) == copy + place.copy) {
            REGISTERS_PC(registers) = original + place.original;
            REGISTERS_SP(registers) += place.pushed;
            return true;
        }
    }
    return false;
}

uint64_t code_short_forward(struct code_span code)
{
    uint64_t end = code.address + CODE_JUMP_SIZE;
    struct instruction instruction;
    bool jumps = x86_decode(&code, &instruction) && instruction.flow == FLOW_JUMP;
    return jumps && !is_padding(code, end) ? instruction.target : 0;
}

void code_jump(uint8_t bytes[CODE_JUMP_SIZE], uint64_t from, uint64_t to)
{
    uint32_t distance = (uint32_t)(to - from - CODE_JUMP_SIZE);
    bytes[0] = 0xe9;
    memcpy(bytes + 1, &distance, sizeof distance);
}
