/* x86-64, as arch/arch.h asks for it. Freestanding. */
#pragma once

#include <asm/prctl.h>
#include <asm/unistd.h>
#include <stdint.h>

/* Registers go by their DWARF numbers. */
enum { CPU_RESULT = 0, CPU_FP = 6, CPU_SP = 7, CPU_PC = 16, CPU_REGISTERS = 17 };

enum {
    CPU_PAGE = 4096,
    CPU_CALL_PUSH = 8,         /* the bytes that a call puts on the stack */
    CPU_CALLEE_SAVED = 0xf048, /* a bit for each register */
    CPU_KEPT_REGISTERS = 5,
    CPU_ARGUMENTS = 6, /* passed in registers */
    /* Where a signal frame keeps the interrupted registers, above the handler's return address. */
    CPU_SIGNAL_FP = 120,
    CPU_SIGNAL_SP = 160,
    CPU_SIGNAL_PC = 168,
    CPU_RETURN_SLOT = -8,
    CPU_FP_FRAME_END = 16,
    CPU_FP_SLOT = -16,
    CPU_TRAP = 0xcc, /* int3 */
    CPU_TRAP_ADVANCE = 1,
    CPU_SYSCALL_SIZE = 2,
    CPU_NUMBERED_CALL_SIZE = 7, /* with the instruction before it that loads its number */
};

#define CPU_AUDIT_ARCH AUDIT_ARCH_X86_64 /* from linux/audit.h */
#define CPU_ADDRESS_LIMIT (UINT64_C(1) << 47)

struct cpu_state {
    uint64_t reg[CPU_REGISTERS];
};

/* `number` counts from 1. */
static inline uint64_t cpu_argument(const struct cpu_state *cpu, unsigned number)
{
    return cpu->reg[0x9821450u >> 4 * number & 15]; /* rdi, rsi, rdx, rcx, r8, r9 */
}

static inline unsigned cpu_kept_register(unsigned index)
{
    return index ? 11 + index : 3; /* rbx, r12, r13, r14, r15 */
}

static inline uint64_t cpu_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

static inline void cpu_relax(void)
{
    __builtin_ia32_pause();
}

static inline void cpu_prefetch_to_write(const void *address)
{
    __asm__("prefetchw (%0)" : : "r"(address));
}

/* Returns the result, or minus the error number; errno is not touched. */
static inline long cpu_syscall(long number, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
    register uint64_t r10 __asm__("r10") = d;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10)
                     : "rcx", "r11", "memory");
    return number;
}

/* Unlike a load through fs, this cannot fault in a thread that has no thread pointer yet. */
static inline uint64_t cpu_thread_pointer(int has_instruction)
{
    uint64_t pointer = 0;
    if (__builtin_expect(has_instruction, 1))
        __asm__ volatile("rdfsbase %0" : "=r"(pointer));
    else
        cpu_syscall(__NR_arch_prctl, ARCH_GET_FS, (uintptr_t)&pointer, 0, 0);
    return pointer;
}

/* The system call that cpu_thread_pointer may make, as a struct seccomp_data. */
#define CPU_THREAD_POINTER_CALL                                                                    \
    {                                                                                              \
        .nr = __NR_arch_prctl, .args = { ARCH_GET_FS }                                             \
    }
