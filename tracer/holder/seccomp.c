#include "tracer/holder/seccomp.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/containers.h"
#include "common/memory.h"
#include "tracer/arch/arch.h"
#include "tracer/linux/self.h"

static bool is_true(const struct sock_filter *jump, uint32_t value, uint32_t operand)
{
    unsigned test = BPF_OP(jump->code);
    return test == BPF_JEQ   ? value == operand
           : test == BPF_JGT ? value > operand
           : test == BPF_JGE ? value >= operand
                             : value & operand;
}

/* The kernel has checked the program. What filter compilers do not emit is taken as a refusal. */
static uint32_t run_filter(const struct sock_filter *step, const struct seccomp_data *call)
{
    uint32_t value = 0;
    for (;; step++) {
        if (step->code == (BPF_LD | BPF_W | BPF_ABS))
            memcpy(&value, (const char *)call + step->k, sizeof value);
        else if (step->code == (BPF_ALU | BPF_AND | BPF_K))
            value &= step->k;
        else if (step->code == (BPF_JMP | BPF_JA))
            step += step->k;
        else if (BPF_CLASS(step->code) == BPF_JMP && BPF_SRC(step->code) == BPF_K)
            step += is_true(step, value, step->k) ? step->jt : step->jf;
        else
            return step->code == (BPF_RET | BPF_K) ? step->k & SECCOMP_RET_ACTION_FULL
                                                   : SECCOMP_RET_KILL;
    }
}

static bool is_ancestor_or_self(pid_t ancestor, pid_t pid)
{
    struct proc_status status;
    while (pid != ancestor && proc_status(pid, &status))
        pid = status.parent;
    return pid == ancestor;
}

bool seccomp_is_foreign(const struct proc_status *status)
{
    /* Before Linux 5.9 the count is missing, and nothing can be proved. */
    if (status->seccomp_mode != SECCOMP_MODE_FILTER || !status->seccomp_filters)
        return status->seccomp_mode;
    struct proc_status ours;
    for (pid_t pid = getpid();
         proc_status(pid, &ours) && ours.seccomp_filters >= status->seccomp_filters;
         pid = ours.parent)
        if (ours.seccomp_filters == status->seccomp_filters &&
            is_ancestor_or_self(pid, status->tgid))
            return false;
    return true;
}

/* The arguments mean nothing in the child, so the call may crash it, but by another signal. */
static bool kills_child(const struct seccomp_data *call)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        self_keep_descriptors(NULL, 0);
        signal(SIGSEGV, SIG_DFL);
        signal(SIGALRM, SIG_DFL);
        alarm(1);
        const __u64 *argument = call->args;
        syscall(call->nr, argument[0], argument[1], argument[2], argument[3], argument[4],
                argument[5]);
        _exit(0);
    }
    int status = 0;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return child < 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS);
}

bool seccomp_would_kill_us(const struct seccomp_data *call)
{
    /* Our filters never change, so neither do the answers. Filters often test for PROT_EXEC. */
    static struct {
        uint64_t key;
        bool value;
    } * kills;
    bool protects = call->nr == SYS_mmap || call->nr == SYS_mprotect;
    uint64_t key = (uint32_t)call->nr | (protects ? call->args[2] << 32 : 0);
    if (hmgeti(kills, key) < 0)
        hmput(kills, key, kills_child(call));
    return hmget(kills, key);
}

static enum verdict judge_by_trying(pid_t tid, const struct seccomp_data *calls, size_t count)
{
    struct proc_status status;
    if (!proc_status(tid, &status) || seccomp_is_foreign(&status))
        return VERDICT_UNKNOWN;
    for (size_t i = 0; i < count; i++)
        if (seccomp_would_kill_us(&calls[i]))
            return VERDICT_FORBIDDEN;
    return VERDICT_ALLOWED;
}

static enum verdict judge(pid_t tid, const struct seccomp_data *calls, size_t count, bool may_fail)
{
    AUTO_FREE struct sock_filter *program = xcalloc(BPF_MAXINSNS, sizeof *program);
    long index = 0;
    for (; ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, program) > 0; index++) {
        for (size_t i = 0; i < count; i++) {
            struct seccomp_data call = calls[i];
            call.arch = CPU_AUDIT_ARCH;
            uint32_t action = run_filter(program, &call);
            if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG &&
                !(may_fail && action == SECCOMP_RET_ERRNO))
                return VERDICT_FORBIDDEN;
        }
    }
    return index ? VERDICT_ALLOWED : judge_by_trying(tid, calls, count);
}

enum verdict seccomp_judge(pid_t tid, const struct seccomp_data *calls, size_t count)
{
    return judge(tid, calls, count, false);
}

enum verdict seccomp_judge_optional(pid_t tid, const struct seccomp_data *calls, size_t count)
{
    return judge(tid, calls, count, true);
}
