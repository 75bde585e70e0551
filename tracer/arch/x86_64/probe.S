/* The ways into the probe. Each keeps every register, since a hooked function may be any. */
#include "tracer/arch/x86_64/layout.h"

#define SAVED(number) (8 + PROBE_FRAME_CPU + 8 * (number))(%rsp)

	.section .text.start, "ax"
	.quad 0

/* The holder copies these bytes to a landing in the target's own code, if it has one. */
	.org PROBE_CODE_LANDING
	call *PROBE_FRAME_ORIGINAL(%rsp)
	jmp *PROBE_FRAME_ORIGINAL + 8(%rsp)

/* Called by a stub, just below its frame. Clears the zero flag if the stub is to call the landing. */
	.org PROBE_CODE_ENTER
	mov %rax, SAVED(0)
	mov %rdx, SAVED(1)
	mov %rcx, SAVED(2)
	mov %rbx, SAVED(3)
	mov %rsi, SAVED(4)
	mov %rdi, SAVED(5)
	mov %rbp, SAVED(6)
	mov %r8, SAVED(8)
	mov %r9, SAVED(9)
	mov %r10, SAVED(10)
	mov %r11, SAVED(11)
	mov %r12, SAVED(12)
	mov %r13, SAVED(13)
	mov %r14, SAVED(14)
	mov %r15, SAVED(15)
	lea 8(%rsp), %rdi
	mov (%rsp), %rsi
	sub $STUB_RETURN, %rsi
	lea leave(%rip), %rdx
	sub $8, %rsp
	call probe_enter
	add $8, %rsp
	test %al, %al
	mov SAVED(0), %rax
	mov SAVED(1), %rdx
	mov SAVED(2), %rcx
	mov SAVED(4), %rsi
	mov SAVED(5), %rdi
	mov SAVED(8), %r8
	mov SAVED(9), %r9
	mov SAVED(10), %r10
	mov SAVED(11), %r11
	ret

	.balign 16
leave:
	.irp register, rax, rdx, rcx, rsi, rdi, r8, r9, r10, r11, r11
	push %\register
	.endr
	lea 80(%rsp), %rdi
	mov %rax, %rsi
	call probe_leave
	.irp register, r11, r11, r10, r9, r8, rdi, rsi, rcx, rdx, rax
	pop %\register
	.endr
	add PROBE_FRAME_SIZE(%rsp), %rsp
	ret

/* A compiler may call these even in freestanding code. */
	.globl memcpy, memset
memcpy:
	mov %rdi, %rax
	mov %rdx, %rcx
	rep movsb
	ret
memset:
	mov %rdx, %rcx
	mov %rdi, %rdx
	mov %esi, %eax
	rep stosb
	mov %rdx, %rax
	ret

	.section .note.GNU-stack, "", @progbits
