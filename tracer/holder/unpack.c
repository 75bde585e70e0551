#include "tracer/holder/unpack.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tracer/holder/task.h"
#include "tracer/holder/wait.h"

enum { MOST_CALLS = 2000 };

static bool opens_to_read(uint64_t flags)
{
    return !(flags & (O_ACCMODE | O_CREAT | O_TRUNC));
}

static bool is_harmless(const struct unpacker *unpacker, const struct registers *call)
{
    uint64_t first = registers_syscall_argument(call, 1);
    switch (REGISTERS_SYSCALL(call)) {
    case SYS_mmap:
    case SYS_mprotect:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_msync:
    case SYS_brk:
    case SYS_close:
    case SYS_fstat:
    case SYS_newfstatat:
    case SYS_readlinkat:
    case SYS_pread64:
    case SYS_memfd_create:
    case SYS_set_tid_address:
    case SYS_set_robust_list:
    case SYS_rseq:
    case SYS_getrandom:
    case SYS_uname:
#ifdef SYS_open
    case SYS_readlink:
    case SYS_arch_prctl:
        return true;
    case SYS_open:
        return opens_to_read(registers_syscall_argument(call, 2));
#else
        return true;
#endif
    case SYS_openat:
        return opens_to_read(registers_syscall_argument(call, 3));
    case SYS_prlimit64:
        return registers_syscall_argument(call, 3) == 0;
    case SYS_read:
    case SYS_lseek:
        return (uint32_t)first > STDERR_FILENO;
    case SYS_write:
    case SYS_ftruncate:
        return unpacker->own_file && (uint32_t)first == unpacker->own_file;
    default:
        return false;
    }
}

/* To the entry of the next system call, or from there to its exit. */
static bool step(struct task *task, struct registers *registers)
{
    struct stop stop = {.kind = STOP_INTERRUPTED};
    while (stop.kind == STOP_INTERRUPTED) {
        if (ptrace(PTRACE_SYSCALL, task->tid, NULL, 0) != 0 || !wait_for_task(task, &stop)) {
            task->space->frozen = false;
            return false;
        }
    }
    return stop.kind == STOP_SYSCALL && registers_get(task->tid, registers);
}

bool unpack_run(struct unpacker *unpacker)
{
    struct registers entry, exit;
    while (++unpacker->calls < MOST_CALLS && step(unpacker->task, &entry) &&
           is_harmless(unpacker, &entry) && step(unpacker->task, &exit)) {
        long number = REGISTERS_SYSCALL(&entry), result = (long)REGISTERS_RESULT(&exit);
        if (number == SYS_memfd_create && result > 0)
            unpacker->own_file = (uint64_t)result;
        if ((number == SYS_mmap || number == SYS_mprotect) &&
            registers_syscall_argument(&entry, 3) & PROT_EXEC)
            return task_stop_again(unpacker->task, 0);
    }
    return false;
}
