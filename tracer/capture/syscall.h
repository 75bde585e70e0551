/* libc's syscall() is mmap, munmap, mremap or brk if its first argument says so. Freestanding. */
#pragma once

#include <asm/unistd.h>

#include "tracer/arch/arch.h"
#include "tracer/protocol/hook.h"

/* Turns the hook of syscall() into one for the call at hand. Returns false if that maps nothing. */
static inline bool syscall_resolve(struct hook *hook, const struct cpu_state *cpu)
{
    if (__builtin_expect(!(hook->flags & HOOK_IS_SYSCALL), 1))
        return true;
    switch (cpu_argument(cpu, 1)) {
    case __NR_mmap:
        hook->result = RESULT_MMAP;
        hook->size_arg = 3;
        return true;
    case __NR_munmap:
        hook->free_arg = 2;
        return true;
    case __NR_mremap:
        hook->result = RESULT_MREMAP;
        hook->free_arg = 2;
        hook->size_arg = 4;
        return true;
    case __NR_brk:
        hook->result = RESULT_NEW_BREAK;
        return true;
    default:
        return false;
    }
}

/* The flags of an mmap or mremap. */
static inline uint64_t syscall_mapping_flags(struct hook hook, const struct cpu_state *cpu)
{
    return cpu_argument(cpu, hook.flags & HOOK_IS_SYSCALL ? 5 : 4);
}
