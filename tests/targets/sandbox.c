/*
 * Usage: sandbox allow|kill|no-futex|no-memfd|no-pwrite|no-restart COMMAND... Runs it under a
 * seccomp filter, which with `kill` ends the process at system calls that a tracer might make in it
 * and that the command does not.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/targets/target.h"

#define ON_CALL(number, action)                                                                    \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), BPF_STMT(BPF_RET | BPF_K, action)

static uint32_t kill_if(const char *mode, const char *deadly)
{
    return strcmp(mode, deadly) ? SECCOMP_RET_ALLOW : SECCOMP_RET_KILL_PROCESS;
}

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    uint32_t action = kill_if(argv[1], "kill");
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ON_CALL(SYS_memfd_create, strcmp(argv[1], "no-memfd") ? action : SECCOMP_RET_KILL_PROCESS),
        ON_CALL(SYS_rt_sigaction, action),
        ON_CALL(SYS_madvise, action),
        ON_CALL(SYS_ftruncate, action),
        ON_CALL(SYS_pwrite64, kill_if(argv[1], "no-pwrite")),
        ON_CALL(SYS_futex, kill_if(argv[1], "no-futex")),
        ON_CALL(SYS_restart_syscall, kill_if(argv[1], "no-restart")),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                &(struct sock_fprog){COUNT_OF(filter), filter}) == 0);
    CHECK(execv(argv[2], argv + 2) == 0);
}
