#include "tracer/holder/seccomp.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <string.h>
#include <sys/ptrace.h>

#include "common/memory.h"
#include "tracer/arch/arch.h"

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

enum verdict seccomp_judge(pid_t tid, const struct seccomp_data *calls, size_t count)
{
    AUTO_FREE struct sock_filter *program = xcalloc(BPF_MAXINSNS, sizeof *program);
    long index = 0;
    for (; ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, program) > 0; index++) {
        for (size_t i = 0; i < count; i++) {
            struct seccomp_data call = calls[i];
            call.arch = CPU_AUDIT_ARCH;
            uint32_t action = run_filter(program, &call);
            if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG)
                return VERDICT_FORBIDDEN;
        }
    }
    return index ? VERDICT_ALLOWED : VERDICT_UNKNOWN;
}
