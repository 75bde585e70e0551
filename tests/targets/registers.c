/* Checks that an allocator's callers keep their registers, and that nothing else changes them. */
#include <fenv.h>
#include <pthread.h>
#include <stdatomic.h>

#include "tests/targets/target.h"

static atomic_long spins;

/* Fills the registers that a remote system call would use, and the red zone, and watches them. */
static void *spin(void *unused)
{
    for (;; spins++) {
        long changed;
        __asm__ volatile(
            ".irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n"
            "    mov $-512, %%\\r\n"
            ".endr\n"
            "    movq %%rax, %%xmm7\n"
            "    mov %%rax, -120(%%rsp)\n"
            "    mov $100000, %0\n"
            "1:\n"
            ".irp r, %%rcx, %%rdx, %%rsi, %%rdi, %%r8, %%r9, %%r10, %%r11, -120(%%rsp)\n"
            "    cmp %%rax, \\r\n"
            "    jne 2f\n"
            ".endr\n"
            "    movq %%xmm7, %%rcx\n"
            "    dec %0\n"
            "    jnz 1b\n"
            "2:\n"
            : "=b"(changed)
            :
            : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "xmm7");
        CHECK(!changed);
    }
    return unused;
}

static FRAME void allocate_with_registers_in_use(void)
{
    register long r12 __asm__("r12") = 12, r13 __asm__("r13") = 13, r14 __asm__("r14") = 14,
                      r15 __asm__("r15") = 15, rbx __asm__("rbx") = 3;
    for (int i = 0; i < 100; i++) {
        __asm__ volatile("" : "+r"(r12), "+r"(r13), "+r"(r14), "+r"(r15), "+r"(rbx));
        free(keep(realloc(keep(malloc(10)), 5000)));
        __asm__ volatile("" : "+r"(r12), "+r"(r13), "+r"(r14), "+r"(r15), "+r"(rbx));
        CHECK(r12 == 12 && r13 == 13 && r14 == 14 && r15 == 15 && rbx == 3);
    }
}

int main(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, spin, NULL) == 0);
    fesetround(FE_UPWARD);
    do {
        allocate_with_registers_in_use();
        CHECK(fegetround() == FE_UPWARD);
        for (long goal = spins + 2; spins < goal;)
            usleep(200);
    } while (wait_for_test());
    return 0;
}
