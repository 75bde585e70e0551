/*
 * The pieces that stub.c copies together into a stub; arch/stub.h draws the whole. They are data,
 * and never run here. They change r10 and r11, as the ABI lets a call through the PLT do.
 */
#include "tracer/arch/x86_64/layout.h"

/* A piece is a byte with its length, and then its code. */
.macro piece
	.byte 9f - . - 1
.endm

.macro end_piece
9:
.endm

.macro name symbol
	.globl stub_\symbol
	.hidden stub_\symbol
stub_\symbol:
.endm

/* Follows an instruction that ends with the distance to the stub's head, which a copy corrects. */
.macro refers_to_head
8:	.pushsection .rodata.stub_references, "a"
	.short 8b - site
	.popsection
.endm

.macro to_slow_path condition
	{disp32} j\condition slow_path
	refers_to_head
.endm

/* Six pieces in a row, one for each argument. */
.macro for_each_argument operation, destination
	.irp argument, rdi, rsi, rdx, rcx, r8, r9
	piece
	\operation %\argument, \destination
	end_piece
	.endr
.endm

	.section .rodata.stub_references, "a"
	.balign 2
	name references

	.section .rodata.stub_pieces, "a"

/* Every stub begins with this head. stub.c puts the frame's size in place of 0x7fffffff. */
	name head
site:
	.skip PROBE_SITE_SIZE
slow_path:
	lea -0x7fffffff(%rsp), %rsp
	name head_frame_opened
	call *site + PROBE_SITE_ENTER(%rip)
	.org site + STUB_RETURN
	jz 1f
	jmp *site + PROBE_SITE_LANDING(%rip)
	.org site + STUB_PASS
1:	lea 0x7fffffff(%rsp), %rsp
	name head_frame_closed
	jmp *site + PROBE_SITE_ORIGINAL(%rip)
	name head_end

/* The red zone is free at a function's entry. */
	name save_scratch
	piece
	mov %r10, -8(%rsp)
	mov %r11, -16(%rsp)
	end_piece

/* This keeps the flags. */
	name restore_scratch
	piece
	mov -8(%rsp), %r10
	mov -16(%rsp), %r11
	end_piece

	name argument_to_r10
	for_each_argument mov, %r10

	name argument_to_r11
	for_each_argument mov, %r11

	name multiply_r10
	for_each_argument imul, %r10

	name narrow_r10
	piece
	mov %r10d, %r10d
	end_piece

	name test_enabled
	piece
	mov site + PROBE_SITE_STATE(%rip), %r11
	refers_to_head
	cmpb $0, (%r11)
	end_piece

/* As sampled_filter, for the block in r11. */
	name test_filter
	piece
	shr $PROBE_FILTER_SHIFT, %r11
	and $PROBE_FILTER_SIZE - 1, %r11d
	add site + PROBE_SITE_FILTER(%rip), %r11
	refers_to_head
	cmpb $0, (%r11)
	end_piece

	name slow_path_if_set
	piece
	to_slow_path ne
	end_piece

/* As sample_lane. The pieces below have the lane in r11, and take the steps of sample_step. */
	name find_lane
	piece
	mov %rsp, %r11
	shr $PROBE_LANE_SHIFT, %r11
	imul $PROBE_LANE_FACTOR, %r11d, %r11d
	and $(PROBE_LANES - 1) * PROBE_LANE_SIZE, %r11d
	add site + PROBE_SITE_LANES(%rip), %r11
	refers_to_head
	end_piece

/*
 * Takes the size in r10, and one more, off the gap. Threads that share a lane may overwrite each
 * other's gaps here, but whatever is stored has been checked, so a gap can never wrap around.
 */
	name shorten_gap
	piece
	not %r10
	add PROBE_LANE_GAP(%r11), %r10
	to_slow_path nc
	mov %r10, PROBE_LANE_GAP(%r11)
	end_piece

	name shorten_gap_keeping_scratch
	piece
	not %r10
	add PROBE_LANE_GAP(%r11), %r10
	jc 1f
	mov -8(%rsp), %r10
	mov -16(%rsp), %r11
	to_slow_path nc
1:	mov %r10, PROBE_LANE_GAP(%r11)
	end_piece

	name note_size
	piece
	mov %r10, PROBE_LANE_ASKED_SIZE(%r11)
	end_piece

	name note_old_block
	piece
	mov %r10, PROBE_LANE_OLD_BLOCK(%r11)
	end_piece

/* A function that jumps on to another leaves the return address as it is, and stays the hook. */
	name note_call
	piece
	mov %rsp, PROBE_LANE_SP(%r11)
	mov (%rsp), %r10
	cmp %r10, PROBE_LANE_RETURN_ADDRESS(%r11)
	mov %r10, PROBE_LANE_RETURN_ADDRESS(%r11)
	mov site + PROBE_SITE_HOOK(%rip), %r10
	refers_to_head
	cmove PROBE_LANE_HOOK(%r11), %r10
	mov %r10, PROBE_LANE_HOOK(%r11)
	end_piece

	name forget_call
	piece
	movq $0, PROBE_LANE_RETURN_ADDRESS(%r11)
	end_piece

	.section .rodata.stub_references, "a"
	.short 0

	.section .note.GNU-stack, "", @progbits
