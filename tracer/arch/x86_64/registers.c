#include "tracer/arch/registers.h"

#include <asm/hwcap2.h>
#include <elf.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <ucontext.h>

enum { USER_CODE_SEGMENT = 0x33 };

bool registers_get(pid_t tid, struct registers *registers)
{
    return ptrace(PTRACE_GETREGS, tid, NULL, &registers->raw) == 0;
}

bool registers_set(pid_t tid, const struct registers *registers)
{
    return ptrace(PTRACE_SETREGS, tid, NULL, &registers->raw) == 0;
}

size_t registers_get_vectors(pid_t tid, uint8_t vectors[REGISTERS_VECTOR_BYTES])
{
    struct iovec state = {vectors, REGISTERS_VECTOR_BYTES};
    bool ok = ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &state) == 0 ||
              ptrace(PTRACE_GETREGSET, tid, NT_PRFPREG, &state) == 0;
    return ok ? state.iov_len : 0;
}

bool registers_update(pid_t tid, const struct registers *before, const struct registers *after)
{
    struct registers but_pc = *after;
    but_pc.raw.rip = before->raw.rip;
    if (memcmp(&but_pc, before, sizeof but_pc) != 0)
        return registers_set(tid, after);
    return after->raw.rip == before->raw.rip ||
           ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rip), after->raw.rip) == 0;
}

bool registers_can_read_thread_pointer(void)
{
    return getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE;
}

bool registers_watch(pid_t tid, uint64_t address)
{
    return (!address ||
            ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, u_debugreg[0]), address) == 0) &&
           ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, u_debugreg[7]),
                  (long)(address != 0)) == 0;
}

bool registers_are_64_bit(const struct registers *registers)
{
    return registers->raw.cs == USER_CODE_SEGMENT;
}

struct cpu_state registers_state(const struct registers *registers)
{
    const struct user_regs_struct *r = &registers->raw;
    return (struct cpu_state){{r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp,
                               r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15,
                               r->rip}};
}

uint64_t registers_next_syscall(const struct registers *registers)
{
    return (uint32_t)registers->raw.rax;
}

uint64_t registers_syscall_argument(const struct registers *registers, unsigned number)
{
    const struct user_regs_struct *r = &registers->raw;
    return (uint64_t[]){r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9}[number - 1];
}

bool registers_is_signal_pc(const uint64_t words[3])
{
    bool flags = words[1] >> 22 == 0 && (words[1] & 0x202) == 0x202;
    return flags && (words[2] & UINT64_C(0xffffffffffff)) == USER_CODE_SEGMENT;
}

struct cpu_state registers_from_signal_frame(const uint64_t *words)
{
    static const int order[CPU_REGISTERS] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                             REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                             REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    const uint64_t *saved = words + offsetof(ucontext_t, uc_mcontext) / sizeof *words;
    struct cpu_state cpu;
    for (int i = 0; i < CPU_REGISTERS; i++)
        cpu.reg[i] = saved[order[i]];
    return cpu;
}
