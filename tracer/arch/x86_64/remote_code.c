#include "tracer/arch/remote_code.h"

#include <string.h>
#include <sys/syscall.h>

/* In r15. Added to any result it gives no zero, so the code never takes the thread for a child. */
#define MAKES_NO_CHILD (UINT64_C(1) << 62)

struct remote_code remote_code_make(const struct registers *saved, uint64_t signal_mask)
{
    struct user_regs_struct r = saved->raw;
    /* The kernel will not restart an interrupted call for a thread that leaves by this code. */
    long error = -(long)r.rax;
    if (REGISTERS_SYSCALL(saved) >= 0 &&
        ((error >= ERESTARTSYS && error <= ERESTARTNOHAND) || error == ERESTART_RESTARTBLOCK)) {
        r.rax = error == ERESTART_RESTARTBLOCK ? SYS_restart_syscall : r.orig_rax;
        r.rip -= CPU_SYSCALL_SIZE;
    }
    struct remote_code made = {.saved = {signal_mask, r.rax, r.rdi, r.rdx, r.r10, r.r8, r.r9, r.rcx,
                                         r.r11, r.r12, r.r13, r.r14, r.r15, r.rsi, r.rip}};
    memcpy(made.code, remote_code_bytes, sizeof made.code);
    return made;
}

void remote_code_prepare_call(struct registers *registers, uint64_t address, long number,
                              const uint64_t arguments[CPU_ARGUMENTS], struct remote_undo undo)
{
    struct user_regs_struct *r = &registers->raw;
    r->rip = address;
    r->rax = (uint64_t)number;
    r->orig_rax = UINT64_MAX; /* or the kernel might restart the call that we interrupted */
    r->rdi = arguments[0];
    r->rsi = arguments[1];
    r->rdx = arguments[2];
    r->r10 = arguments[3];
    r->r8 = arguments[4];
    r->r9 = arguments[5];
    r->r12 = (uint64_t)undo.number;
    r->r13 = undo.first;
    r->r14 = undo.second;
    r->r15 = number == SYS_clone || number == SYS_clone3 || number == SYS_fork ? 0 : MAKES_NO_CHILD;
}

void remote_code_prepare_return(struct registers *registers, uint64_t address)
{
    remote_code_prepare_call(registers, address + CPU_SYSCALL_SIZE, 0,
                             (const uint64_t[CPU_ARGUMENTS]){0}, (struct remote_undo){0});
}

void remote_code_cancel_undo(struct registers *registers)
{
    registers->raw.r12 = 0;
}
