/*
 * Usage: healing SCENARIO
 *
 * Gets in the way of the guard as that takes the breakpoints out. The first step is traced. The
 * second is after a kill, and begins the healing.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/targets/target.h"

enum { INT3 = 0xcc, PAGE = 4096 };

static void allocate_at_each_step(void)
{
    while (wait_for_test())
        free(keep(malloc(64)));
}

/* Blocks SIGTRAP for real as soon as the system call at `site` has lost its breakpoint. */
static void *block_once_healed(void *site)
{
    sigset_t all;
    sigfillset(&all);
    while (*(const volatile uint8_t *)site == INT3) {
    }
    CHECK(pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
    free(keep(malloc(64)));
    return NULL;
}

static void blocks(void)
{
    wait_for_test();
    void *site = memmem((void *)pthread_sigmask, 256, "\xcc\x05", 2);
    pthread_t thread;
    CHECK(site && pthread_create(&thread, NULL, block_once_healed, site) == 0);
    allocate_at_each_step();
    CHECK(pthread_join(thread, NULL) == 0);
}

static void read_mask(int number)
{
    sigset_t mask;
    CHECK(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, number));
}

/* The guard takes the mask of the program's handler for SIGTRAP, which lets the alarm through. */
static void gets_signal(void)
{
    CHECK(signal(SIGTRAP, read_mask) != SIG_ERR && signal(SIGALRM, read_mask) != SIG_ERR);
    wait_for_test();
    wait_for_test();
    ualarm(10000, 0);
    free(keep(malloc(64)));
    allocate_at_each_step();
}

/* The holder has never seen this filter. */
static void forbids_mprotect(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    wait_for_test();
    wait_for_test();
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                &(struct sock_fprog){COUNT_OF(filter), filter}) == 0);
    free(keep(malloc(64)));
    allocate_at_each_step();
}

/* Its signal stack has little more room than the kernel needs, and nothing below it. */
static void has_small_stack(void)
{
    size_t size = (size_t)sysconf(_SC_MINSIGSTKSZ) + 768;
    char *pages =
        mmap(NULL, PAGE + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && mprotect(pages, PAGE, PROT_NONE) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = pages + PAGE, .ss_size = size}, NULL) == 0);
    allocate_at_each_step();
}

/* As a hooking library does, it makes a page of libc writable once, and counts on that later. */
static void patches_libc(void)
{
    volatile uint8_t *code = (volatile uint8_t *)getppid;
    wait_for_test();
    CHECK(mprotect((void *)((uintptr_t)code / PAGE * PAGE), PAGE,
                   PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    allocate_at_each_step();
    *code = *code;
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"blocks", blocks},
        {"gets_signal", gets_signal},
        {"forbids_mprotect", forbids_mprotect},
        {"has_small_stack", has_small_stack},
        {"patches_libc", patches_libc},
    };
    CHECK(argc == 2);
    return RUN_SCENARIO(scenarios, argv[1]);
}
