/*
 * The code that arch/remote_code.h describes. It is data, and never runs here. No instruction in it
 * changes the flags or the stack pointer, which is why it branches by jrcxz alone.
 *
 *     r12, r13, r14   the number and the two arguments of the call that undoes; r12 is 0 for none
 *     r15             0 if the call makes a child
 */
#include <asm/unistd.h>

#define CODE_SIZE 144
#define SIG_SETMASK 2

	.section .rodata
	.globl remote_code_bytes
	.hidden remote_code_bytes
remote_code_bytes:
	syscall

	lea (%rax, %r15), %rcx
	jrcxz in_child
	mov %r12, %rcx
	jrcxz put_back
	mov %rax, %rdi
	lea 1(%r13), %rcx
	jrcxz undo
	mov %r13, %rdi
	jmp undo

in_child:
	mov $__NR_exit, %r12d
	mov %eax, %edi
undo:
	mov %r14, %rsi
	mov %r12, %rax
	syscall

put_back:
	mov $__NR_rt_sigprocmask, %eax
	mov $SIG_SETMASK, %edi
	lea saved(%rip), %rsi
	mov $0, %edx
	mov $8, %r10d
	syscall
	/* In the order of remote_code_make. rsi is the base, so it comes last. */
	.set offset, 8
	.irp register, rax, rdi, rdx, r10, r8, r9, rcx, r11, r12, r13, r14, r15, rsi
	mov offset(%rsi), %\register
	.set offset, offset + 8
	.endr
	jmp *saved + offset(%rip)

	.org remote_code_bytes + CODE_SIZE
saved:

	.section .note.GNU-stack, "", @progbits
