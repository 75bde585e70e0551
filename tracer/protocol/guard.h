/*
 * The guard is a SIGTRAP handler in the target that keeps it alive if the holder dies with
 * breakpoints in place. While the holder lives it takes each of our traps first, and the guard only
 * sees the program's own SIGTRAPs, which it passes on.
 *
 *     int3 --> the holder is alive? -- yes --> the holder records the call
 *                     | no
 *                 the guard takes every breakpoint out ("heals"), and the thread goes on
 *                     | the process may not write to its code
 *                 the thread goes on through the copy of its instruction, at this and every trap
 *
 * Another thread may be on its way to the guard at any time, so only in a process of one thread
 * does the healing also give SIGTRAP back to the program.
 *
 * A trap in a thread that blocks SIGTRAP kills the process whatever its handler, so the holder
 * keeps SIGTRAP unblocked; see holder/breakpoint/sigtrap.h.
 *
 * A later release has to clear the guard of this one, so a change of layout takes a new magic
 * number, and holder/guard.c must go on reading the old. Freestanding.
 */
#pragma once

#include <linux/sched.h>
#include <stdbool.h>
#include <stdint.h>

#include "tracer/arch/arch.h"

#define GUARD_MAGIC UINT64_C(0x316472746c61cccc)

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

/* The kernel's struct sigaction. */
struct signal_action {
    uint64_t handler, flags, restorer, mask;
};

enum { HANDLER_DEFAULT, HANDLER_IGNORE };

/* What the program has asked for, where that differs from what the kernel has been told. */
struct program_signals {
    struct signal_action trap;
    uint64_t blocking_trap; /* a bit for each signal whose sa_mask has SIGTRAP */
};

struct guard_data {
    struct program_signals program;
    struct signal_action scratch; /* for the results of the holder's remote calls */
    uint32_t healer;              /* a lock: the thread that has it, or 0 */
    bool may_heal;                /* no seccomp filter punishes the calls that it takes */
    bool may_clone;               /* none forbids clone in the place of clone3 */
    bool has_watched;             /* a debug register may be set */
};

/* What a breakpoint is on, in the order in which they come out; see holder/signal_traps.h. */
enum trap_kind { TRAP_ON_OTHER, TRAP_ON_CLONE, TRAP_ON_SYSTEM_CALL };

struct guard_trap {
    uint64_t address;
    uint64_t copy;  /* of the instruction; 0 once its library is unloaded */
    uint8_t old[8]; /* the bytes at `address` without any int3 */
    /* The mapping that it is in, in pages from the address's own. */
    uint32_t pages_below, pages;
    uint8_t moved_size; /* of the instructions in the copy */
    uint8_t kind;       /* an enum trap_kind */
    bool writable;
};

enum {
    GUARD_TRAPS = 32768,
    GUARD_CODE_SIZE = 2 * CPU_PAGE,
    GUARD_LOG_SIZE = CPU_PAGE,
    GUARD_ENTRY = 16
};

/* The target can write only `data`. */
struct guard {
    union {
        struct guard_data data;
        uint8_t data_page[CPU_PAGE];
    };
    uint8_t code[GUARD_CODE_SIZE];        /* GUARD_MAGIC, and the handler at GUARD_ENTRY */
    uint8_t log[GUARD_LOG_SIZE];          /* the journal's regions */
    struct guard_trap traps[GUARD_TRAPS]; /* up to one whose address is 0 */
};

/* What the kernel is told in place of the program's action for SIGTRAP. */
static inline struct signal_action guard_action(struct signal_action program, uint64_t guard)
{
    enum { WITH_INFO = 4, RESTORER = 1 << 26, ON_STACK = 1 << 27, RESTART = 1 << 28 };
    const uint64_t reset_handler = UINT64_C(1) << 31;
    uint64_t entry = guard + __builtin_offsetof(struct guard, code) + GUARD_ENTRY;
    if (program.handler <= HANDLER_IGNORE)
        return (struct signal_action){entry, WITH_INFO | RESTORER | ON_STACK | RESTART, entry,
                                      UINT64_MAX};
    return (struct signal_action){entry, (program.flags | WITH_INFO) & ~reset_handler,
                                  program.restorer, program.mask};
}

/*
 * The program's action, from the one that is `noted` and what the kernel was `told`. A child of
 * vfork resets its handlers, and shares its parent's notes. So the guard notes no such reset, which
 * shows only in the form that guard_action has for a program with no handler.
 */
static inline struct signal_action guard_program_action(struct signal_action noted,
                                                        struct signal_action told)
{
    bool was_reset = noted.handler > HANDLER_IGNORE && told.restorer == told.handler;
    return was_reset ? (struct signal_action){.handler = HANDLER_DEFAULT} : noted;
}

/*
 * Whether to fail a clone3 with these flags, with EINVAL. From glibc 2.38, posix_spawn has the
 * kernel reset its child's handlers, the guard among them. On that error it uses clone, and resets
 * them by calls that we see. It has no such way into a cgroup.
 */
static inline bool guard_refuses_clone(uint64_t flags)
{
    const uint64_t spawn = CLONE_VM | CLONE_VFORK | CLONE_CLEAR_SIGHAND;
    return (flags & (spawn | CLONE_INTO_CGROUP)) == spawn;
}

/* The mask after rt_sigprocmask. Returns false for a `how` that the kernel would refuse. */
static inline bool signal_mask_apply(uint64_t *mask, uint64_t how, uint64_t set)
{
    enum { BLOCK, UNBLOCK, REPLACE };
    if ((uint32_t)how > REPLACE)
        return false;
    *mask = (uint32_t)how == BLOCK ? *mask | set : (uint32_t)how == UNBLOCK ? *mask & ~set : set;
    return true;
}
