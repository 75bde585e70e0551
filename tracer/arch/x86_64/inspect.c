/* Questions about code that is left as it is. */
#include <emmintrin.h>
#include <string.h>

#include "tracer/arch/x86_64/decode.h"

enum { SHORT_BRANCH_REACH = 128 + CODE_JUMP_SIZE, GUESS_STEPS = 600, GUESS_FORKS = 32 };

static bool is_inside_jump(uint64_t target, uint64_t entry)
{
    return target > entry && target < entry + CODE_JUMP_SIZE;
}

static bool starts_instruction(struct code_span text, uint64_t at)
{
    struct code_span code =
        code_from(text, text.address + (at < CODE_RUN_UP ? 0 : at - CODE_RUN_UP));
    struct instruction instruction;
    while (code.address < text.address + at)
        if (!x86_decode(&code, &instruction))
            code = code_from(code, code.address + 1);
    return code.address == text.address + at;
}

bool code_starts_instruction(struct code_span text, uint64_t address)
{
    return starts_instruction(text, address - text.address);
}

bool code_branches_into_start(struct code_span code)
{
    uint64_t entry = code.address;
    struct instruction instruction;
    while (code.address < entry + SHORT_BRANCH_REACH && x86_decode(&code, &instruction))
        if (instruction.flow != FLOW_PLAIN && is_inside_jump(instruction.target, entry))
            return true;
    return false;
}

/* A bit for each of 16 bytes that could be the last of a long jump's opcode. Reads bytes[-1]. */
static unsigned possible_long_jumps(const uint8_t *bytes)
{
    typedef uint8_t vector __attribute__((vector_size(16)));
    vector here, before;
    memcpy(&here, bytes, sizeof here);
    memcpy(&before, bytes - 1, sizeof before);
    return (unsigned)_mm_movemask_epi8(
        (__m128i)((here == 0xe9) | (((here & 0xf0) == 0x80) & (before == 0x0f))));
}

/*
 * Every byte is taken for the start of one, so that only the few that would matter need decoding.
 */
void code_find_long_jumps(struct code_span text, const uint64_t *entries, size_t count,
                          bool *entered)
{
    enum { GROUP = 16, FILTER_SIZE = 16384 };
    bool may_matter[FILTER_SIZE] = {0};
    for (size_t i = 0; i < count; i++)
        for (uint64_t offset = 1; offset < CODE_JUMP_SIZE; offset++)
            may_matter[(entries[i] + offset) % FILTER_SIZE] = true;
    for (uint64_t next = 1; next + CODE_JUMP_SIZE <= text.size; next += GROUP) {
        uint8_t last[GROUP + 1] = {0};
        bool whole = next + GROUP + CODE_JUMP_SIZE <= text.size;
        if (!whole)
            memcpy(last, text.bytes + next - 1, text.size - next - CODE_JUMP_SIZE + 2);
        for (unsigned bits = possible_long_jumps(whole ? text.bytes + next : last + 1); bits;
             bits &= bits - 1) {
            uint64_t at = next + (unsigned)__builtin_ctz(bits);
            int32_t distance;
            memcpy(&distance, text.bytes + at + 1, sizeof distance);
            uint64_t target = text.address + at + CODE_JUMP_SIZE + (uint64_t)(int64_t)distance;
            for (size_t i = 0; may_matter[target % FILTER_SIZE] && i < count; i++)
                entered[i] |= is_inside_jump(target, entries[i]) &&
                              starts_instruction(text, at - (text.bytes[at] != 0xe9));
        }
    }
}

uint64_t code_next_padding(struct code_span *function)
{
    struct instruction instruction;
    for (bool after_jump = false; x86_decode(function, &instruction);) {
        if (after_jump && instruction.flow == FLOW_PADDING && instruction.size >= LANDING_SIZE)
            return function->address - instruction.size;
        after_jump = instruction.flow == FLOW_JUMP;
    }
    return 0;
}

uint64_t code_next_call(struct code_span text, uint64_t after, uint64_t target)
{
    for (uint64_t at = 0; at + CODE_JUMP_SIZE <= text.size; at++) {
        uint64_t end = text.address + at + CODE_JUMP_SIZE;
        uint32_t distance = (uint32_t)(target - end);
        if (text.bytes[at] == 0xe8 && end > after && memcmp(text.bytes + at + 1, &distance, 4) == 0)
            return end;
    }
    return 0;
}

bool code_ends_with_call(const uint8_t bytes[CODE_CALL_SIZE])
{
    bool found = bytes[CODE_CALL_SIZE - CODE_JUMP_SIZE] == 0xe8;
    for (int i = 0; i + 1 < CODE_CALL_SIZE; i++)
        found |= bytes[i] == 0xff && (bytes[i + 1] >> 3 & 7) == 2;
    return found;
}

bool code_is_signal_return(const uint8_t *bytes, size_t size)
{
    /* mov $15, %rax or %eax; syscall */
    return (size >= 9 && memcmp(bytes, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9) == 0) ||
           (size >= 7 && memcmp(bytes, "\xb8\x0f\0\0\0\x0f\x05", 7) == 0);
}

/* One way through a function. Offsets count from sp, or from fp once sp has been set from it. */
struct path {
    uint64_t pc;
    bool from_fp, popped_fp;
    int64_t sp, fp_at;
};

static bool is_register(const cs_x86_op *operand, x86_reg name)
{
    return operand->type == X86_OP_REG && operand->reg == name;
}

/* Whether `code`, which starts `left` bytes below the frame's end, only pops and returns. */
static bool pops_saved_registers(struct code_span code, int64_t left, const struct landing *shape)
{
    static const x86_reg names[CPU_REGISTERS] = {
        [3] = X86_REG_RBX,  [6] = X86_REG_RBP,  [12] = X86_REG_R12,
        [13] = X86_REG_R13, [14] = X86_REG_R14, [15] = X86_REG_R15};
    struct instruction instruction;
    for (; x86_decode(&code, &instruction) && instruction.detail; left -= 8) {
        const cs_x86 *x86 = &instruction.detail->detail->x86;
        if (instruction.detail->id == X86_INS_RET)
            return left == 8 && x86->op_count == 0;
        bool restores = false;
        for (int i = 0; i < CPU_REGISTERS; i++)
            restores |= shape->saved[i] == -left && is_register(&x86->operands[0], names[i]);
        if (instruction.detail->id != X86_INS_POP || !restores)
            return false;
    }
    return false;
}

uint64_t code_next_way_out(struct code_span *function, const struct landing *shape)
{
    struct instruction instruction;
    while (x86_decode(function, &instruction)) {
        const cs_insn *decoded = instruction.detail;
        const cs_x86_op *operands = decoded ? decoded->detail->x86.operands : NULL;
        if (decoded && decoded->id == X86_INS_ADD && is_register(&operands[0], X86_REG_RSP) &&
            operands[1].type == X86_OP_IMM &&
            pops_saved_registers(*function, shape->frame_size - operands[1].imm, shape))
            return function->address - instruction.size;
    }
    return 0;
}

static void pop(struct path *path, bool into_fp)
{
    if (into_fp) {
        path->popped_fp = true;
        path->fp_at = path->sp;
    }
    path->sp += 8;
}

/* Returns false if the stack pointer changes in a way that cannot be followed. */
static bool follow_stack(struct path *path, const cs_insn *decoded)
{
    const cs_x86_op *first = &decoded->detail->x86.operands[0], *second = first + 1;
    if (decoded->id == X86_INS_PUSH) {
        path->sp -= 8;
    } else if (decoded->id == X86_INS_POP) {
        pop(path, is_register(first, X86_REG_RBP));
    } else if (decoded->id == X86_INS_LEAVE) {
        *path = (struct path){.from_fp = true};
        pop(path, true);
    } else if (decoded->detail->x86.op_count == 2 && is_register(first, X86_REG_RSP)) {
        bool adds = decoded->id == X86_INS_ADD, subtracts = decoded->id == X86_INS_SUB;
        if ((adds || subtracts) && second->type == X86_OP_IMM)
            path->sp += adds ? second->imm : -second->imm;
        else if (decoded->id == X86_INS_MOV && is_register(second, X86_REG_RBP))
            *path = (struct path){.from_fp = true};
        else if (decoded->id == X86_INS_LEA && second->mem.base == X86_REG_RBP)
            *path = (struct path){.from_fp = true, .sp = second->mem.disp};
        else
            return decoded->id == X86_INS_CMP;
    }
    return true;
}

bool code_guess_frame(struct code_span text, uint64_t pc, struct frame_guess *guess)
{
    struct path forks[GUESS_FORKS], path = {.pc = pc};
    uint64_t seen[GUESS_STEPS];
    size_t fork_count = 0;
    for (size_t step = 0; step < GUESS_STEPS; step++) {
        struct code_span code = code_from(text, seen[step] = path.pc);
        struct instruction instruction;
        bool alive = x86_decode(&code, &instruction);
        for (size_t earlier = 0; alive && earlier < step; earlier++)
            alive = seen[earlier] != path.pc;
        unsigned id = alive && instruction.detail ? instruction.detail->id : X86_INS_INVALID;
        /* A call is made with sp at a multiple of 16, so a true path ends 8 past one. Running on
         * into the next function, after a call that does not return, would end at 0. */
        if (id == X86_INS_RET && path.sp > 0 && path.sp < INT16_MAX && path.sp % 16 == 8) {
            int32_t end = (int32_t)path.sp + 8;
            *guess = (struct frame_guess){path.from_fp, end,
                                          path.popped_fp ? (int32_t)path.fp_at - end : 0};
            return true;
        }
        alive = alive && instruction.flow != FLOW_LEAVES && id != X86_INS_HLT &&
                id != X86_INS_UD2 && id != X86_INS_INT3 &&
                (!instruction.detail || follow_stack(&path, instruction.detail));
        if (!alive) {
            if (fork_count == 0)
                return false;
            path = forks[--fork_count];
            continue;
        }
        if (instruction.flow == FLOW_BRANCH && fork_count < GUESS_FORKS) {
            forks[fork_count] = path;
            forks[fork_count++].pc = instruction.target;
        }
        path.pc = instruction.flow == FLOW_JUMP ? instruction.target : code.address;
    }
    return false;
}

bool code_sets_frame_pointer(struct code_span code)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    static const uint8_t push_and_set_rbp[] = {0x55, 0x48, 0x89, 0xe5};
    if (code.size >= sizeof endbr64 && memcmp(code.bytes, endbr64, sizeof endbr64) == 0)
        code = code_from(code, code.address + sizeof endbr64);
    return code.size >= sizeof push_and_set_rbp &&
           memcmp(code.bytes, push_and_set_rbp, sizeof push_and_set_rbp) == 0;
}
