#include "tracer/fast/seccomp.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "common/memory.h"
#include "tracer/proc.h"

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

static bool filters_allow_probe(pid_t tid)
{
    static const struct seccomp_data calls[] = {
        {.nr = SYS_futex, .arch = CPU_AUDIT_ARCH, .args = {0, FUTEX_WAIT}},
        {.nr = SYS_futex, .arch = CPU_AUDIT_ARCH, .args = {0, FUTEX_WAKE}},
        {.nr = SYS_rt_sigprocmask, .arch = CPU_AUDIT_ARCH, .args = {UINT64_MAX}},
    };
    AUTO_FREE struct sock_filter *program = xcalloc(BPF_MAXINSNS, sizeof *program);
    for (long index = 0; ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, program) > 0; index++) {
        for (size_t i = 0; i < COUNT_OF(calls); i++) {
            uint32_t action = run_filter(program, &calls[i]);
            if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG)
                return false;
        }
    }
    return true;
}

bool seccomp_check(const struct task *task, struct error *error)
{
    struct proc_status status;
    if (task->space->holder->options->ignore_seccomp || !proc_status(task->tid, &status) ||
        !status.seccomp_mode ||
        (status.seccomp_mode == SECCOMP_MODE_FILTER && filters_allow_probe(task->tid)))
        return true;
    return FAIL(error, "its seccomp filter forbids futex or rt_sigprocmask, which a probe calls; "
                       "record without --fast and --sample");
}
