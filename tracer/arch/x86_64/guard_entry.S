/* The guard's way in, as a signal handler; see protocol/guard.h. */
#include <asm/unistd.h>

#define DATA_SIZE 4096
#define ENTRY 16

	.section .text.start, "ax"
code:
	.quad 0 /* for the magic number */

	.org ENTRY
	push %rdi
	push %rsi
	push %rdx
	lea code - DATA_SIZE(%rip), %rdi
	call guard_handle
	pop %rdx
	pop %rsi
	pop %rdi
	test %rax, %rax
	jz return
	/* The program's handler finds the kernel's own frame, and nothing of ours on the stack. */
	jmp *%rax
return:
	pop %rax
	mov $__NR_rt_sigreturn, %eax
	syscall

	.globl guard_syscall
	.hidden guard_syscall
guard_syscall:
	mov %rdi, %rax
	mov 24(%rsi), %r10
	mov 32(%rsi), %r8
	mov 40(%rsi), %r9
	mov 16(%rsi), %rdx
	mov (%rsi), %rdi
	mov 8(%rsi), %rsi
	syscall
	ret

	.section .note.GNU-stack, "", @progbits
