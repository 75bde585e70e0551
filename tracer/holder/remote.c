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
#include "tracer/holder/seccomp.h"
#include "tracer/holder/space.h"
#include "tracer/holder/spare_code.h"
#include "tracer/holder/task.h"
#include "tracer/holder/wait.h"
#include "tracer/linux/proc.h"

static const char frozen[] = "it does not run, as when its cgroup is frozen; thaw it first";

bool remote_may_call(const struct task *task, struct error *error)
{
    enum { GET_DISPATCH = 0x4211 }; /* PTRACE_GET_SYSCALL_USER_DISPATCH_CONFIG, from Linux 6.4 */
    struct {
        uint64_t mode, selector, offset, size;
    } dispatch = {0};
    syscall(SYS_ptrace, GET_DISPATCH, task->tid, sizeof dispatch, &dispatch);
    return !dispatch.mode ||
           FAIL(error,
                "its thread %d intercepts system calls with Syscall User Dispatch, and would die "
                "of ours; only a scan with --method stop makes none",
                task->tid);
}

static bool get_past_seccomp(struct remote *remote)
{
    struct task *task = remote->task;
    struct proc_status status;
    if (!proc_status(task->tid, &status) || !status.seccomp_mode)
        return true;
    task->space->filtered = seccomp_is_foreign(&status);
    remote->suspends_seccomp =
        ptrace(PTRACE_SETOPTIONS, task->tid, NULL, TASK_OPTIONS | PTRACE_O_SUSPEND_SECCOMP) == 0;
    remote->shares_filter = !remote->suspends_seccomp && !task->space->filtered &&
                            !task->space->holder->options->ignore_seccomp;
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

static bool write_code(struct remote *remote)
{
    struct space *space = remote->task->space;
    if (!space->syscall_code && !(space->syscall_code = spare_code_find(remote->task)))
        return FAIL(&remote->error, "its code has no spare bytes to make a system call from");
    remote->code = space->syscall_code;
    struct remote_code code = remote_code_make(&remote->saved, remote->signal_mask);
    return space_write(space, remote->code, &code, sizeof code) ||
           FAIL(&remote->error, JOURNAL_UNWRITABLE);
}

bool remote_begin_ending_with(struct remote *remote, const struct registers *registers)
{
    struct task *task = remote->task;
    remote->broken = true;
    remote->saved = *registers;
    if (task->space->frozen)
        return FAIL(&remote->error, "%s", frozen);
    error_set(&remote->error, "it ended meanwhile");
    if (!task_get_mask(task, &remote->signal_mask) || !remote_may_call(task, &remote->error) ||
        !get_past_seccomp(remote))
        return false;
    wait_drop_signal(task);
    if (remote->bare) {
        remote->code = REGISTERS_PC(&remote->saved) - CPU_SYSCALL_SIZE;
    } else {
        abort_restartable_sequence(task, &remote->saved);
        if (!write_code(remote))
            return false;
    }
    remote->broken = false;
    return remote->begun = true;
}

static bool begin(struct remote *remote)
{
    if (remote->begun || remote->broken)
        return !remote->broken;
    struct registers registers;
    if (registers_get(remote->task->tid, &registers))
        return remote_begin_ending_with(remote, &registers);
    remote->broken = true;
    return FAIL(&remote->error, "it ended meanwhile");
}

/* With every signal blocked, these can only come from a fault, which would repeat for ever. */
static bool is_fault(const struct stop *stop)
{
    return stop->kind == STOP_SIGNAL &&
           (stop->signal == SIGSEGV || stop->signal == SIGBUS || stop->signal == SIGILL);
}

static bool run_to_syscall_stop(struct remote *remote)
{
    struct task *task = remote->task;
    struct stop stop;
    for (int signal = 0;;) {
        if (ptrace(PTRACE_SYSCALL, task->tid, NULL, signal) != 0 || !wait_for_task(task, &stop))
            return false;
        if (stop.kind == STOP_SYSCALL)
            return true;
        if (is_fault(&stop)) {
            task_set_mask(task, remote->signal_mask);
            registers_set(task->tid, &remote->saved);
            return FAIL(&remote->error, "it cannot run the code that makes our system calls");
        }
        unsigned long child;
        if (stop.kind == STOP_CLONE && ptrace(PTRACE_GETEVENTMSG, task->tid, NULL, &child) == 0)
            remote->child = (pid_t)child;
        /* SIGSTOP cannot be blocked, and takes effect when the task is next interrupted. SIGSYS
         * comes from a seccomp filter that has refused our call, and is none of the target's. */
        signal = stop.kind == STOP_SIGNAL && stop.signal == SIGSTOP ? SIGSTOP : 0;
    }
}

static bool would_kill(const struct remote *remote, long number,
                       const uint64_t arguments[CPU_ARGUMENTS])
{
    struct seccomp_data call = {.nr = (int)number};
    memcpy(call.args, arguments, sizeof call.args);
    return remote->shares_filter && seccomp_would_kill_us(&call);
}

long remote_call(struct remote *remote, long number, const uint64_t arguments[CPU_ARGUMENTS])
{
    if (!begin(remote))
        return -ESRCH;
    struct task *task = remote->task;
    bool to_be_undone = remote->undo.number && remote->undo.first == REMOTE_UNDO_RESULT;
    if (would_kill(remote, number, arguments)) {
        remote->undo.number = to_be_undone ? 0 : remote->undo.number;
        return -ENOSYS;
    }
    if (to_be_undone)
        remote->undo.second = arguments[1];
    struct registers registers = remote->saved;
    remote_code_prepare_call(&registers, remote->code, number, arguments, remote->undo);
    /* In this order, the code puts the mask back if we are killed in between. */
    bool entered = registers_set(task->tid, &registers) && task_set_mask(task, UINT64_MAX) &&
                   run_to_syscall_stop(remote);
    remote->broken =
        !entered || !run_to_syscall_stop(remote) || !registers_get(task->tid, &registers);
    if (remote->broken) {
        remote->abandoned = task->space->frozen;
        if (remote->abandoned)
            error_set(&remote->error, "%s", frozen);
        return -ESRCH;
    }
    long result = (long)REGISTERS_RESULT(&registers);
    if (to_be_undone && remote_failed(result))
        remote->undo.number = 0;
    else if (to_be_undone)
        remote->undo.first = (uint64_t)result;
    return result;
}

void remote_undo_next(struct remote *remote, long number)
{
    remote->undo = (struct remote_undo){.number = number, .first = REMOTE_UNDO_RESULT};
}

void remote_keep(struct remote *remote)
{
    struct registers registers;
    if (remote->undo.number && remote->undo.first != REMOTE_UNDO_RESULT && !remote->broken &&
        registers_get(remote->task->tid, &registers)) {
        remote_code_cancel_undo(&registers);
        registers_set(remote->task->tid, &registers);
    }
    remote->undo.number = 0;
}

void remote_undo_now(struct remote *remote)
{
    /* One write of the registers both cancels the undoing and sets up the same call. */
    struct remote_undo undo = remote->undo;
    remote->undo.number = 0;
    if (undo.number && undo.first != REMOTE_UNDO_RESULT)
        REMOTE_CALL(remote, undo.number, undo.first, undo.second);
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
                  : result == -ENOSYS ? "; its seccomp filter forbids that"
                                      : "");
    return false;
}

uint64_t remote_put(struct remote *remote, const void *bytes, size_t size)
{
    if (!begin(remote) || size > REMOTE_DATA_SIZE)
        return 0;
    uint64_t address = remote->code + offsetof(struct remote_code, data);
    return space_write(remote->task->space, address, bytes, size) ? address : 0;
}

bool remote_set_state(struct task *task, const struct registers *registers, uint64_t signal_mask)
{
    struct remote remote = {.task = task, .saved = *registers, .signal_mask = signal_mask};
    wait_drop_signal(task);
    if (!write_code(&remote))
        return false;
    struct registers in_our_code = *registers;
    remote_code_prepare_return(&in_our_code, remote.code);
    bool ok = registers_set(task->tid, &in_our_code) && task_set_mask(task, signal_mask) &&
              registers_set(task->tid, registers);
    spare_code_clear(task->space, remote.code);
    return ok;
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
    bool usable = remote->begun && !remote->broken;
    if (usable && task_stop_again(task, 0)) {
        task_set_mask(task, remote->signal_mask);
        registers_set(task->tid, &remote->saved);
    } else if (usable) {
        remote->abandoned = task->space->frozen;
    }
    if (remote->abandoned)
        task->space->syscall_code = 0;
    else if (remote->begun && !remote->bare)
        spare_code_clear(task->space, remote->code);
    if (remote->suspends_seccomp)
        ptrace(PTRACE_SETOPTIONS, task->tid, NULL, TASK_OPTIONS);
    *remote = (struct remote){.task = task};
}
