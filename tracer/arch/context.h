/*
 * The registers of the code that a signal has interrupted, as its handler gets them. Freestanding.
 */
#pragma once

#include <signal.h>
#include <stdint.h>

#ifdef __x86_64__
static inline uint64_t *context_pc(ucontext_t *context)
{
    return (uint64_t *)&context->uc_mcontext.gregs[REG_RIP];
}

/* Before a system call, its number; afterwards, its result. */
static inline uint64_t *context_syscall(ucontext_t *context)
{
    return (uint64_t *)&context->uc_mcontext.gregs[REG_RAX];
}

/* `number` counts from 1 to 4. */
static inline uint64_t context_syscall_argument(const ucontext_t *context, unsigned number)
{
    static const uint8_t order[] = {REG_RDI, REG_RSI, REG_RDX, REG_R10};
    return (uint64_t)context->uc_mcontext.gregs[order[number - 1]];
}
#endif
