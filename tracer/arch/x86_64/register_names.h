/* The fields of a struct registers that arch/registers.h asks for by name. */
#pragma once

#define REGISTERS_PC(registers) ((registers)->raw.rip)
#define REGISTERS_SP(registers) ((registers)->raw.rsp)
#define REGISTERS_RESULT(registers) ((registers)->raw.rax)
#define REGISTERS_THREAD_POINTER(registers) ((registers)->raw.fs_base)
/* The system call that the thread is in or is leaving, or a negative number. */
#define REGISTERS_SYSCALL(registers) ((long)(registers)->raw.orig_rax)
