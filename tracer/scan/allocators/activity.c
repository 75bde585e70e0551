#include "tracer/scan/allocators/activity.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/containers.h"
#include "tracer/scan/addresses.h"

/* The value that a lock has while threads wait for it, in glibc and in gperftools. */
enum { CONTENDED = 2 };

static bool could_be_allocators_call(const struct user_regs_struct *registers)
{
    switch ((long)registers->orig_rax) {
    case SYS_futex: {
        int operation = (int)registers->rsi & FUTEX_CMD_MASK;
        return operation == FUTEX_WAKE ||
               (operation == FUTEX_WAIT && (uint32_t)registers->rdx == CONTENDED);
    }
    case SYS_brk:
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_sched_yield:
    case SYS_clock_gettime:
    case SYS_getrandom:
        return true;
    default:
        return (long)registers->orig_rax < 0;
    }
}

static bool could_be_allocators_code(const struct scan_modules *modules, uint64_t global,
                                     uint64_t pc)
{
    static const char *const called[] = {"libc.", "libc-", "libpthread", "ld-", "libstdc++"};
    const struct scan_module *own = scan_modules_find(modules, global);
    const struct scan_module *module = scan_modules_find(modules, pc);
    if (!own || !module || module == own)
        return true;
    for (size_t i = 0; i < COUNT_OF(called); i++)
        if (strncmp(module->name, called[i], strlen(called[i])) == 0)
            return true;
    return false;
}

struct activity activity_find(const struct census *census, uint64_t global, uint64_t depth)
{
    struct activity activity = {0};
    FOR_EACH (area, census->threads) {
        const struct user_regs_struct *registers = area->thread ? &area->thread->registers : NULL;
        if (!registers || !could_be_allocators_call(registers) ||
            !could_be_allocators_code(census->modules, global, registers->rip))
            continue;
        arrput(activity.threads, area);
        threads_registers(area->thread, arraddnptr(activity.words, THREAD_REGISTERS));
        uint64_t sp = registers->rsp & ~(uint64_t)7, end = sp + depth;
        if (sp < area->stack_end && end > area->stack_end)
            end = area->stack_end;
        for (uint64_t at = sp - THREAD_RED_ZONE; at < end; at += 8)
            arrput(activity.words, image_word(census->image, at));
    }
    addresses_sort(&activity.words);
    return activity;
}

void activity_destroy(struct activity *activity)
{
    arrfree(activity->threads);
    arrfree(activity->words);
}

bool activity_includes(const struct activity *activity, const struct thread_area *thread)
{
    FOR_EACH (area, activity->threads)
        if (*area == thread)
            return true;
    return false;
}

bool activity_touches(const struct activity *activity, uint64_t start, uint64_t end)
{
    return addresses_first_from(activity->words, start, end) < end;
}
