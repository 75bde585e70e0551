/*
 * The code from which a stopped thread makes a system call for us. The holder normally stops the
 * thread again right after the call, and puts its registers back. If the holder has died, the
 * thread runs on, and the code does that by itself:
 *
 *     make the call
 *     in a child that the call has made: exit
 *     undo what the holder has not said to keep, such as a new mapping
 *     put back the signal mask and the registers, and jump to where the thread was
 *
 * What it puts back is stored behind the code, so nothing is written to the thread's stack.
 */
#pragma once

#include "tracer/arch/registers.h"

enum { REMOTE_CODE_SIZE = 144, REMOTE_SAVED_WORDS = 15, REMOTE_DATA_SIZE = 120 };

/* All that is written to the target. It can read this, but not write it. */
struct remote_code {
    uint8_t code[REMOTE_CODE_SIZE];
    uint64_t saved[REMOTE_SAVED_WORDS];
    uint8_t data[REMOTE_DATA_SIZE]; /* for arguments that are pointers */
};

extern const uint8_t remote_code_bytes[REMOTE_CODE_SIZE];

/* A second system call, which undoes an earlier one. */
struct remote_undo {
    long number;    /* 0 for none */
    uint64_t first; /* or REMOTE_UNDO_RESULT, for the result of the call that is being made */
    uint64_t second;
};

#define REMOTE_UNDO_RESULT UINT64_MAX

struct remote_code remote_code_make(const struct registers *saved, uint64_t signal_mask);

/* Sets `registers` up to make the call from the code at `address`. */
void remote_code_prepare_call(struct registers *registers, uint64_t address, long number,
                              const uint64_t arguments[CPU_ARGUMENTS], struct remote_undo undo);

/* Sets `registers` up to skip the call and the undoing, and only put back what was saved. */
void remote_code_prepare_return(struct registers *registers, uint64_t address);

void remote_code_cancel_undo(struct registers *registers);
