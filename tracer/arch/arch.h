/*
 * What a CPU must supply. A port adds a folder beside x86_64/ and a branch to the #if below.
 *
 *   Here, for all of the tracer, from the port's cpu.h. Freestanding.
 *     CPU_RESULT, CPU_FP, CPU_SP, CPU_PC   DWARF register numbers, all below CPU_REGISTERS
 *     CPU_CALLEE_SAVED                     a bit for each register that a call keeps
 *     CPU_KEPT_REGISTERS                   their number, less fp; cpu_kept_register lists them
 *     CPU_ARGUMENTS                        how many are passed in registers
 *     CPU_PAGE, CPU_ADDRESS_LIMIT          of user space
 *     CPU_CALL_PUSH                        the bytes that a call puts on the stack
 *     CPU_RETURN_SLOT                      a frame's return address, from its end (its CFA)
 *     CPU_FP_FRAME_END, CPU_FP_SLOT        with frame pointers: that end from fp, and fp from it
 *     CPU_SIGNAL_FP, _SP, _PC              saved registers, from the sp that a handler returns with
 *     CPU_TRAP, CPU_TRAP_ADVANCE           a breakpoint, and how far past it the pc then is
 *     CPU_SYSCALL_SIZE, CPU_AUDIT_ARCH     of a system call's instruction, and for seccomp
 *     CPU_THREAD_POINTER_CALL              the system call that cpu_thread_pointer may make
 *     cpu_argument, cpu_syscall, cpu_thread_pointer, cpu_ticks, cpu_relax, cpu_prefetch_to_write
 *
 *   code.h        decoding and moving instructions
 *   registers.h   a stopped thread's registers
 *   remote_code.h the code from which such a thread makes a system call for us
 *   context.h     the registers that a signal handler gets; with the guard's entry, in assembly
 *   stub.h        the code that a probed function jumps to, and the way from there into the probe
 */
#pragma once

#include <stdint.h>

#ifdef __x86_64__
#include "tracer/arch/x86_64/cpu.h"
#include "tracer/arch/x86_64/layout.h"
#else
#error "alloctrace supports only x86-64"
#endif

static inline uint64_t cpu_page_down(uint64_t address)
{
    return address & ~(uint64_t)(CPU_PAGE - 1);
}

static inline uint64_t cpu_page_up(uint64_t address)
{
    return cpu_page_down(address + CPU_PAGE - 1);
}
