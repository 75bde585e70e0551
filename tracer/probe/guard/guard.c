/* The guard, which protocol/guard.h describes. It runs in the target, as a signal handler. */
#include "tracer/protocol/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>

#include "tracer/arch/context.h"

#define TRAP SIGNAL_BIT(SIGTRAP)

/* Returns the result, or minus the error number. */
long guard_syscall(long number, const uint64_t arguments[CPU_ARGUMENTS]);
#define CALL(number, ...) guard_syscall(number, (const uint64_t[CPU_ARGUMENTS]){__VA_ARGS__})

/* NOLINTBEGIN(bugprone-macro-parentheses): `trap` is declared here */
#define FOR_EACH_TRAP(trap, guard)                                                                 \
    for (const struct guard_trap *trap = (guard)->traps;                                           \
         trap < (guard)->traps + GUARD_TRAPS && trap->address; trap++)
/* NOLINTEND(bugprone-macro-parentheses) */

static uint32_t own_thread(void)
{
    return (uint32_t)CALL(SYS_gettid, 0);
}

static void nap(long milliseconds)
{
    struct timespec span = {.tv_nsec = milliseconds * 1000000};
    CALL(SYS_nanosleep, (uintptr_t)&span);
}

/* From a thread's memory, with no fault. Returns the bytes copied, or minus the error number. */
static long copy_safely(void *to, uint32_t thread, uint64_t from, size_t size)
{
    struct iovec local = {to, size}, remote = {(void *)from, size};
    return CALL(SYS_process_vm_readv, thread, (uintptr_t)&local, 1, (uintptr_t)&remote, 1, 0);
}

/* Its library may be gone. */
static bool is_in_place(const struct guard_trap *trap)
{
    uint8_t now[sizeof trap->old];
    long size = trap->copy ? copy_safely(now, own_thread(), trap->address, sizeof now) : 0;
    for (long i = 1; i < size; i++)
        if (now[i] != trap->old[i] && now[i] != CPU_TRAP)
            return false;
    return size > 0 && now[0] == CPU_TRAP;
}

/* The whole mapping is changed, so that the kernel does not split it. */
static void heal_by_protection(const struct guard *guard, const struct guard_trap *first)
{
    uint64_t start = cpu_page_down(first->address) - (uint64_t)first->pages_below * CPU_PAGE;
    uint64_t size = (uint64_t)first->pages * CPU_PAGE;
    if (CALL(SYS_mprotect, start, size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return;
    FOR_EACH_TRAP (trap, guard)
        if (trap->address - start < size && trap->kind == first->kind && is_in_place(trap))
            *(volatile uint8_t *)trap->address = trap->old[0];
    if (!first->writable)
        CALL(SYS_mprotect, start, size, PROT_READ | PROT_EXEC);
}

static bool shares_our_memory(uint32_t thread)
{
    volatile uint32_t mark = own_thread();
    uint32_t seen = 0;
    copy_safely(&seen, thread, (uintptr_t)&mark, sizeof seen);
    return seen == mark;
}

/* A child of fork may inherit the lock, but not the thread that has it. */
static void lock(uint32_t *healer)
{
    enum { MOST_NAPS = 3000 };
    for (int i = 0; i < MOST_NAPS; i++) {
        uint32_t owner = __atomic_load_n(healer, __ATOMIC_RELAXED);
        if (owner && shares_our_memory(owner))
            nap(1);
        else if (__atomic_compare_exchange_n(healer, &owner, own_thread(), false, __ATOMIC_ACQUIRE,
                                             __ATOMIC_RELAXED))
            return;
    }
}

/* A process that has changed its user cannot open its own memory, and some may not mprotect. */
static void heal_traps(const struct guard *guard, uint64_t memory, enum trap_kind kind)
{
    FOR_EACH_TRAP (trap, guard)
        if (trap->kind == kind && is_in_place(trap) &&
            CALL(SYS_pwrite64, memory, (uintptr_t)trap->old, 1, trap->address) != 1)
            heal_by_protection(guard, trap);
}

/*
 * Once one system call has lost its trap, another thread can block SIGTRAP there, and would die at
 * any trap that is left. So the system calls come last, after a pause in which each thread that is
 * busy with such calls traps, and comes to wait at the lock.
 *
 * Stores into code that has been made writable would be quicker than writes. But the mprotect is
 * fatal under some seccomp filters, and to a thread that is patching the same code.
 */
static void heal_all(const struct guard *guard, uint64_t memory)
{
    enum { PAUSE_MILLISECONDS = 20 };
    heal_traps(guard, memory, TRAP_ON_OTHER);
    nap(PAUSE_MILLISECONDS);
    heal_traps(guard, memory, TRAP_ON_CLONE);
    heal_traps(guard, memory, TRAP_ON_SYSTEM_CALL);
}

/* Returns whether it was tried. */
static bool heal(struct guard *guard)
{
    struct guard_data *data = &guard->data;
    if (!__atomic_load_n(&data->may_heal, __ATOMIC_ACQUIRE))
        return false;
    /* A handler that ran now would find SIGTRAP blocked. The return from ours undoes this. */
    uint64_t all = UINT64_MAX;
    CALL(SYS_rt_sigprocmask, SIG_BLOCK, (uintptr_t)&all, 0, sizeof all);
    lock(&data->healer);
    if (data->may_heal) {
        /* Arguments that were all constants would become data, with an address to relocate. */
        char path[] = "/proc/thread-self/mem";
        uint64_t memory =
            (uint64_t)CALL(SYS_openat, (uint64_t)AT_FDCWD, (uintptr_t)path, O_RDWR | O_CLOEXEC);
        heal_all(guard, memory);
        CALL(SYS_close, memory);
    }
    __atomic_store_n(&data->may_heal, false, __ATOMIC_RELEASE);
    __atomic_store_n(&data->healer, 0, __ATOMIC_RELEASE);
    return true;
}

/* The folder of a process's tasks has two links, and one more for each. */
static bool has_one_thread(void)
{
    char path[] = "/proc/self/task";
    struct stat folder;
    folder.st_nlink = 0;
    CALL(SYS_newfstatat, (uint64_t)AT_FDCWD, (uintptr_t)path, (uintptr_t)&folder);
    return folder.st_nlink == 3;
}

static struct signal_action program_action(const struct guard *guard)
{
    struct signal_action told = {.handler = (uintptr_t)guard};
    CALL(SYS_rt_sigaction, SIGTRAP, 0, (uintptr_t)&told, sizeof told.mask);
    return guard_program_action(guard->data.program.trap, told);
}

static void give_back_if_unneeded(const struct guard *guard)
{
    FOR_EACH_TRAP (trap, guard)
        if (is_in_place(trap))
            return;
    struct signal_action action = program_action(guard);
    if (!guard->data.has_watched && has_one_thread())
        CALL(SYS_rt_sigaction, SIGTRAP, (uintptr_t)&action, 0, sizeof action.mask);
}

/* Long after the healing, another library may be there, with an int3 of its own. */
static bool is_same_code(const struct guard_trap *trap)
{
    const volatile uint8_t *code = (const volatile uint8_t *)trap->address;
    for (size_t i = 1; i < sizeof trap->old && (trap->address + i) % CPU_PAGE; i++)
        if (code[i] != trap->old[i] && code[i] != CPU_TRAP)
            return false;
    return true;
}

static bool has_int3(const struct guard_trap *trap)
{
    return *(const volatile uint8_t *)trap->address == CPU_TRAP;
}

/*
 * The holder may have died after it had moved the thread back to the breakpoint or on to the copy,
 * and before it had cancelled the signal. A SIGTRAP of the program's that was pending takes the
 * place of ours, which only the thread's being in the middle of an instruction gives away.
 */
static const struct guard_trap *find_trap(const struct guard *guard, uint64_t pc, bool by_kernel)
{
    FOR_EACH_TRAP (trap, guard) {
        bool after = pc == trap->address + CPU_TRAP_ADVANCE;
        bool matches = by_kernel ? after || pc == trap->address || pc == trap->copy
                                 : after && trap->moved_size > CPU_TRAP_ADVANCE && has_int3(trap);
        if (trap->copy && matches && is_same_code(trap))
            return trap;
    }
    return NULL;
}

static long change_mask(ucontext_t *context)
{
    uint64_t *mask = (uint64_t *)&context->uc_sigmask, before = *mask;
    const uint64_t *set = (const uint64_t *)context_syscall_argument(context, 2);
    uint64_t *old = (uint64_t *)context_syscall_argument(context, 3);
    if (set && !signal_mask_apply(mask, context_syscall_argument(context, 1), *set))
        return -EINVAL;
    *mask &= ~TRAP;
    if (old)
        *old = before;
    return 0;
}

static long change_action(struct guard *guard, const ucontext_t *context)
{
    uint64_t signal = (uint32_t)context_syscall_argument(context, 1);
    const struct signal_action *asked = (void *)context_syscall_argument(context, 2);
    struct signal_action *old = (void *)context_syscall_argument(context, 3);
    struct signal_action action = asked ? *asked : (struct signal_action){0}, told = action;
    struct signal_action *program = &guard->data.program.trap;
    told.mask &= ~TRAP;
    if (signal == SIGTRAP)
        told = guard_action(action, (uintptr_t)guard);
    long result = CALL(SYS_rt_sigaction, signal, asked ? (uintptr_t)&told : 0, (uintptr_t)old,
                       sizeof told.mask);
    if (signal == SIGTRAP && old)
        *old = guard_program_action(*program, *old);
    bool is_reset = action.handler == HANDLER_DEFAULT && program->handler > HANDLER_IGNORE;
    if (signal == SIGTRAP && asked && !is_reset)
        *program = action;
    return result;
}

/* With breakpoints still in place, the program must not block SIGTRAP or replace this handler. */
static void go_past(struct guard *guard, const struct guard_trap *trap, ucontext_t *context)
{
    uint64_t *call = context_syscall(context);
    if (!has_int3(trap)) {
        *context_pc(context) = trap->address;
    } else if (trap->kind == TRAP_ON_SYSTEM_CALL &&
               (*call == SYS_rt_sigprocmask || *call == SYS_rt_sigaction)) {
        *call = (uint64_t)(*call == SYS_rt_sigaction ? change_action(guard, context)
                                                     : change_mask(context));
        *context_pc(context) = trap->address + CPU_SYSCALL_SIZE;
    } else if (trap->kind == TRAP_ON_CLONE && guard->data.may_clone &&
               guard_refuses_clone(*(const uint64_t *)context_syscall_argument(context, 1))) {
        *call = (uint64_t)-EINVAL;
        *context_pc(context) = trap->address + CPU_NUMBERED_CALL_SIZE;
    } else {
        *context_pc(context) = trap->copy;
    }
}

/* The signal stays blocked until the handler returns, so the core shows where it really came. */
static void die_of(const siginfo_t *info)
{
    struct signal_action standard = {.handler = HANDLER_DEFAULT};
    CALL(SYS_rt_sigaction, SIGTRAP, (uintptr_t)&standard, 0, sizeof standard.mask);
    CALL(SYS_rt_tgsigqueueinfo, (uint64_t)CALL(SYS_getpid, 0), own_thread(), SIGTRAP,
         (uintptr_t)info);
}

/* Returns the program's handler if that is to run, or else 0. */
uint64_t guard_handle(struct guard *guard, const siginfo_t *info, ucontext_t *context)
{
    bool by_kernel = info->si_code == SI_KERNEL;
    const struct guard_trap *trap = find_trap(guard, *context_pc(context), by_kernel);
    /* Only a tracer can set a debug register, and only we would leave one set. */
    bool watched = info->si_code == TRAP_HWBKPT;
    if ((watched || (trap && by_kernel)) && heal(guard) && trap && !has_int3(trap))
        give_back_if_unneeded(guard);
    if (trap && by_kernel)
        go_past(guard, trap, context);
    else if (trap)
        *context_pc(context) = trap->address;
    if (watched || (trap && by_kernel))
        return 0;

    struct signal_action *program = &guard->data.program.trap;
    uint64_t handler = program_action(guard).handler;
    if (handler > HANDLER_IGNORE && program->flags & SA_RESETHAND)
        program->handler = HANDLER_DEFAULT;
    if (handler > HANDLER_IGNORE)
        return handler;
    if (handler == HANDLER_DEFAULT || info->si_code > 0)
        die_of(info);
    return 0;
}
