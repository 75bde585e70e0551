#include "tracer/holder/remote.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/rseq.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/containers.h"
#include "tracer/holder/refusal.h"
#include "tracer/holder/task.h"
#include "tracer/holder/wait.h"
#include "tracer/linux/proc.h"

enum { SCRATCH_SIZE = 128 };

static bool is_spare(int memory, uint64_t address)
{
    static const uint8_t zeros[SYSCALL_CODE_SIZE * 2];
    uint8_t bytes[sizeof zeros];
    return proc_peek(memory, address - SYSCALL_CODE_SIZE, bytes, sizeof bytes) &&
           (memcmp(bytes, zeros, sizeof zeros) == 0 ||
            memcmp(bytes + SYSCALL_CODE_SIZE, registers_syscall_code, SYSCALL_CODE_SIZE) == 0);
}

/* The unused end of the last page of some code, which no running thread can be at. */
static uint64_t find_spare_code(const struct task *task)
{
    struct mapping *maps = proc_maps(task->tid);
    uint64_t found = 0;
    FOR_EACH (mapping, maps) {
        bool vdso = strcmp(mapping->path, "[vdso]") == 0;
        if (mapping->executable && !mapping->shared && (vdso || (mapping->inode && !found)) &&
            is_spare(task->space->memory, mapping->end - SYSCALL_CODE_SIZE))
            found = mapping->end - SYSCALL_CODE_SIZE;
    }
    proc_maps_free(maps);
    return found;
}

static bool get_past_seccomp(struct remote *remote)
{
    struct task *task = remote->task;
    struct proc_status status;
    if (!proc_status(task->tid, &status) || !status.seccomp_mode)
        return true;
    task->space->filtered = refusal_is_filtered(&status);
    remote->suspends_seccomp =
        ptrace(PTRACE_SETOPTIONS, task->tid, NULL, TASK_OPTIONS | PTRACE_O_SUSPEND_SECCOMP) == 0;
    return remote->suspends_seccomp || !task->space->filtered ||
           task->space->holder->options->ignore_seccomp ||
           FAIL(&remote->error,
                "its seccomp filter might kill it for the few system calls that we make in it; "
                "run with CAP_SYS_ADMIN, which can suspend the filter, or take the risk with "
                "--ignore-seccomp");
}

/*
 * The kernel forgets a restartable sequence once the thread has run code outside it, such as ours.
 * So the thread goes on from the abort handler, as it would after any other interruption.
 */
static void abort_restartable_sequence(const struct task *task, struct registers *registers)
{
    struct __ptrace_rseq_configuration area = {0};
    uint64_t address;
    struct rseq_cs sequence;
    int memory = task->space->memory;
    if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, task->tid, sizeof area, &area) > 0 &&
        proc_peek(memory, area.rseq_abi_pointer + offsetof(struct rseq, rseq_cs), &address,
                  sizeof address) &&
        address && proc_peek(memory, address, &sequence, sizeof sequence) &&
        REGISTERS_PC(registers) - sequence.start_ip < sequence.post_commit_offset)
        REGISTERS_PC(registers) = sequence.abort_ip;
}

static bool begin(struct remote *remote)
{
    if (remote->begun || remote->broken)
        return !remote->broken;
    struct task *task = remote->task;
    struct space *space = task->space;
    remote->broken = true;
    error_set(&remote->error, "it ended meanwhile");
    if (!registers_get(task->tid, &remote->saved) || !task_get_mask(task, &remote->signal_mask) ||
        !get_past_seccomp(remote))
        return false;
    if (remote->bare) {
        remote->code = REGISTERS_PC(&remote->saved) - CPU_SYSCALL_SIZE;
        remote->frame = REGISTERS_SP(&remote->saved);
        remote->broken = false;
        return remote->begun = true;
    }
    abort_restartable_sequence(task, &remote->saved);
    if (!space->syscall_code && !(space->syscall_code = find_spare_code(task)))
        return FAIL(&remote->error, "its code has no spare bytes to make a system call from");
    remote->code = space->syscall_code;
    uint64_t frame[SYSCALL_FRAME_WORDS];
    remote->frame = registers_syscall_frame(&remote->saved, remote->signal_mask, frame);
    if (!proc_poke(space->memory, remote->frame, frame, sizeof frame) ||
        !proc_peek(space->memory, space->syscall_code, remote->old_code, SYSCALL_CODE_SIZE) ||
        !proc_poke(space->memory, space->syscall_code, registers_syscall_code, SYSCALL_CODE_SIZE))
        return FAIL(&remote->error, "its memory cannot be written: %s", strerror(errno));
    remote->broken = false;
    return remote->begun = true;
}

static bool run_to_syscall_stop(struct task *task)
{
    struct stop stop;
    for (int signal = 0;;) {
        if (ptrace(PTRACE_SYSCALL, task->tid, NULL, signal) != 0 || !wait_for_task(task, &stop))
            return false;
        if (stop.kind == STOP_SYSCALL)
            return true;
        /* SIGSTOP cannot be blocked, and takes effect when the task is next interrupted. SIGSYS
         * comes from a seccomp filter that has refused our call, and is none of the target's. */
        signal = stop.kind == STOP_SIGNAL && stop.signal == SIGSTOP ? SIGSTOP : 0;
    }
}

long remote_call(struct remote *remote, long number, const uint64_t arguments[CPU_ARGUMENTS])
{
    if (!begin(remote))
        return -ESRCH;
    struct task *task = remote->task;
    struct registers registers = remote->saved;
    registers_prepare_syscall(&registers, remote->code, remote->frame, number, arguments);
    /* In this order, the code puts the mask back if we are killed in between. */
    bool entered = registers_set(task->tid, &registers) && task_set_mask(task, UINT64_MAX) &&
                   run_to_syscall_stop(task);
    remote->broken =
        !entered || !run_to_syscall_stop(task) || !registers_get(task->tid, &registers);
    return remote->broken ? -ESRCH : (long)REGISTERS_RESULT(&registers);
}

bool remote_explain(const struct remote *remote, const char *action, long result,
                    struct error *error)
{
    if (remote->broken)
        *error = remote->error;
    else
        error_set(error, "it could not %s for us: %s%s", action, strerror((int)-result),
                  result == -EAGAIN
                      ? "; it locks its memory, so raise its limit with prlimit --memlock"
                  : result == -ENOMEM ? "; see its limit on address space, with prlimit --as"
                  : result == -EMFILE ? "; raise its limit with prlimit --nofile"
                                      : "");
    return false;
}

uint64_t remote_put(struct remote *remote, const void *bytes, size_t size)
{
    bool ok = begin(remote) && size <= SCRATCH_SIZE &&
              proc_poke(remote->task->space->memory, remote->frame - SCRATCH_SIZE, bytes, size);
    return ok ? remote->frame - SCRATCH_SIZE : 0;
}

int remote_open_child_memory(struct task *task)
{
    int memory = proc_open(task->tid, "mem", O_RDWR);
    if (memory >= 0 || errno != EACCES)
        return memory;
    /* Its parent has shut others out since we opened that one's, and it has our hooks to lose. */
    struct remote remote = {.task = task, .bare = true};
    if (REMOTE_CALL(&remote, SYS_prctl, PR_SET_DUMPABLE, 1) == 0) {
        memory = proc_open(task->tid, "mem", O_RDWR);
        REMOTE_CALL(&remote, SYS_prctl, PR_SET_DUMPABLE, 0);
    }
    remote_end(&remote);
    return memory;
}

void remote_end(struct remote *remote)
{
    struct task *task = remote->task;
    /* Only on its way out of this kind of stop does the kernel restart an interrupted call. */
    if (remote->begun && !remote->broken && task_stop_again(task, 0)) {
        task_set_mask(task, remote->signal_mask);
        registers_set(task->tid, &remote->saved);
    }
    if (remote->begun && !remote->bare)
        proc_poke(task->space->memory, task->space->syscall_code, remote->old_code,
                  SYSCALL_CODE_SIZE);
    if (remote->suspends_seccomp)
        ptrace(PTRACE_SETOPTIONS, task->tid, NULL, TASK_OPTIONS);
    *remote = (struct remote){.task = task};
}
