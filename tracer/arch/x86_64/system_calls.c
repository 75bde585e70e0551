/* Finds the instructions that make a given system call. */
#include <string.h>

#include "tracer/arch/x86_64/decode.h"

enum { MOVE_CONSTANT = 0xb8 /* plus the register's number */, MOVE_SIZE = 5 };

static const uint8_t opcode[CPU_SYSCALL_SIZE] = {0x0f, 0x05};

bool code_is_system_call(const uint8_t bytes[CPU_SYSCALL_SIZE])
{
    return memcmp(bytes, opcode, sizeof opcode) == 0;
}

bool code_is_numbered_call(const uint8_t bytes[CPU_NUMBERED_CALL_SIZE], uint32_t number)
{
    return bytes[0] == MOVE_CONSTANT && memcmp(bytes + 1, &number, sizeof number) == 0 &&
           code_is_system_call(bytes + MOVE_SIZE);
}

bool code_is_glibc_clone3(struct code_span text, uint64_t call)
{
    /* mov %rcx, %r8; mov $435, %eax; syscall; test %rax, %rax; jl */
    static const uint8_t bytes[] = {0x49, 0x89, 0xc8, 0xb8, 0xb3, 0x01, 0x00,
                                    0x00, 0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c};
    enum { BEFORE_CALL = 8 };
    uint64_t offset = call - text.address;
    return offset >= BEFORE_CALL && offset - BEFORE_CALL + sizeof bytes <= text.size &&
           memcmp(text.bytes + offset - BEFORE_CALL, bytes, sizeof bytes) == 0;
}

static bool is_one_of(uint64_t value, const uint32_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (numbers[i] == value)
            return true;
    return false;
}

/* Spares nearly all system calls the decoding. */
static bool may_load_number(struct code_span run_up, const uint32_t *numbers, size_t count)
{
    for (size_t i = 0; i + MOVE_SIZE <= run_up.size; i++) {
        uint32_t constant;
        memcpy(&constant, run_up.bytes + i + 1, sizeof constant);
        bool moves = (run_up.bytes[i] & ~7) == MOVE_CONSTANT || run_up.bytes[i] == 0xc0;
        if (moves && is_one_of(constant, numbers, count))
            return true;
    }
    return false;
}

/*
 * Whether the run-up decodes to its very end, and its last move to rax is of such a number, or from
 * a register that was given one. Branches are ignored: a wrong yes costs only a needless trap.
 */
static bool loads_number(struct code_span run_up, const uint32_t *numbers, size_t count)
{
    bool has_number[X86_REG_ENDING] = {0}, loaded = false, in_step = false;
    while (run_up.size) {
        struct instruction instruction;
        in_step = x86_decode(&run_up, &instruction);
        if (!in_step)
            run_up = code_from(run_up, run_up.address + 1);
        if (!in_step || !instruction.detail || instruction.detail->id != X86_INS_MOV)
            continue;
        const cs_x86_op *to = instruction.detail->detail->x86.operands, *from = to + 1;
        if (to->type != X86_OP_REG)
            continue;
        bool is_number = from->type == X86_OP_IMM
                             ? is_one_of((uint64_t)from->imm, numbers, count)
                             : from->type == X86_OP_REG && has_number[from->reg];
        has_number[to->reg] |= is_number;
        if (to->reg == X86_REG_EAX || to->reg == X86_REG_RAX)
            loaded = has_number[to->reg] = is_number;
    }
    return loaded && in_step;
}

uint64_t code_next_system_call(struct code_span text, uint64_t from, const uint32_t *numbers,
                               size_t count)
{
    struct code_span rest = code_from(text, from);
    for (const uint8_t *found;
         rest.size && (found = memmem(rest.bytes, rest.size, opcode, sizeof opcode));) {
        uint64_t offset = (uint64_t)(found - text.bytes), address = text.address + offset;
        uint64_t size = offset < CODE_RUN_UP ? offset : CODE_RUN_UP;
        struct code_span run_up = {found - size, address - size, size};
        if (may_load_number(run_up, numbers, count) && loads_number(run_up, numbers, count) &&
            code_starts_instruction(text, address))
            return address;
        rest = code_from(text, address + 1);
    }
    return 0;
}
