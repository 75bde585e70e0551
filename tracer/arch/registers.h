/* A stopped thread's registers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>
#include <sys/user.h>

#include "tracer/arch/arch.h"

/* REGISTERS_PC, _SP, _RESULT, _THREAD_POINTER and _SYSCALL, each of a struct registers. */
#ifdef __x86_64__
#include "tracer/arch/x86_64/register_names.h"
#endif

struct registers {
    struct user_regs_struct raw;
};

bool registers_get(pid_t tid, struct registers *registers);
bool registers_set(pid_t tid, const struct registers *registers);

/* The vector registers, in the kernel's layout. Returns how many bytes it has filled. */
enum { REGISTERS_VECTOR_BYTES = 2688 };
size_t registers_get_vectors(pid_t tid, uint8_t vectors[REGISTERS_VECTOR_BYTES]);

/* Writes what differs from `before`, which is how the thread has them. */
bool registers_update(pid_t tid, const struct registers *before, const struct registers *after);

bool registers_are_64_bit(const struct registers *registers);
struct cpu_state registers_state(const struct registers *registers);
/* The number of the call that a thread at a system call instruction is about to make. */
uint64_t registers_next_syscall(const struct registers *registers);
uint64_t registers_syscall_argument(const struct registers *registers, unsigned number);

/* For cpu_thread_pointer. */
bool registers_can_read_thread_pointer(void);

/* Makes a thread trap when it gets to `address`, with no change to memory. 0 ends that. */
bool registers_watch(pid_t tid, uint64_t address);

/* The errors with which the kernel restarts a system call. */
enum { ERESTARTSYS = 512, ERESTARTNOINTR, ERESTARTNOHAND, ERESTART_RESTARTBLOCK = 516 };

/* Whether `words`, from a stack, look like a signal frame's saved pc and the two after it. */
bool registers_is_signal_pc(const uint64_t words[3]);

/* The registers of a signal frame, whose first CPU_SIGNAL_PC + 8 bytes are `words`. */
struct cpu_state registers_from_signal_frame(const uint64_t *words);
