/* Reading, moving and writing machine code. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/error.h"
#include "tracer/arch/arch.h"

enum {
    CODE_JUMP_SIZE = 5,
    CODE_WINDOW = 32,  /* enough bytes to move whatever a jump covers */
    CODE_RUN_UP = 256, /* enough for decoding that starts anywhere to fall into step */
};

/* How far apart code may be and still jump, with room to spare for what it refers to. */
#define CODE_REACH (UINT64_C(1) << 30)

/* Instructions copied to another address, with a jump back. */
struct moved_code {
    uint8_t bytes[96];
    uint8_t size, original_size;
    /* Each place in the copy where a thread can stand, and the same place in the original. */
    struct code_place {
        uint8_t copy, original;
        uint8_t pushed; /* bytes that the copy has put on the stack, halfway through a call */
    } places[CODE_JUMP_SIZE + 2];
    uint8_t place_count;
};

/*
 * Moves the instructions that cover the first `least` of `size` bytes from address `from` to `to`.
 * Fails, with the reason, on a form that would not do the same there.
 */
bool code_move(const uint8_t *bytes, size_t size, uint64_t from, size_t least, uint64_t to,
               struct moved_code *moved, struct error *error);

struct registers;

/* Moves a thread that is in the copy at `copy` to the same place in the original, if it is. */
bool code_leave_copy(const struct moved_code *moved, uint64_t copy, uint64_t original,
                     struct registers *registers);

void code_jump(uint8_t bytes[CODE_JUMP_SIZE], uint64_t from, uint64_t to);

/* Code as it is in a file. */
struct code_span {
    const uint8_t *bytes;
    uint64_t address, size;
};

/* The part of `text` from `address` on; empty if that is outside it. */
struct code_span code_from(struct code_span text, uint64_t address);

/* Where `code` goes, if it is nothing but a jump that has no room for ours; or 0. */
uint64_t code_short_forward(struct code_span code);

/* What a function returns, if that is a fixed address or the pointer that is stored at one. */
struct code_result {
    uint64_t address; /* 0 if it does anything else */
    bool is_stored;
};

struct code_result code_fixed_result(struct code_span function);

/* Whether a branch early in a function lands inside the bytes that a jump at its start takes. */
bool code_branches_into_start(struct code_span function);

struct long_jump {
    uint64_t from, to;
    bool conditional;
};

/* Finds the next bytes that would be a long jump if they were run, consuming `text`. */
bool code_next_long_jump(struct code_span *text, struct long_jump *jump);

/* Whether any bytes of `text` could be an operand that yields this address. */
bool code_refers_to(struct code_span text, uint64_t address);

/* An address from which nothing but padding leads into `function`, within `text`; or 0. */
uint64_t code_padding_before(struct code_span text, uint64_t function);

/* Sets `entered[i]` if a long jump in `text`, as from a cold part, lands so at `entries[i]`. */
void code_find_long_jumps(struct code_span text, const uint64_t *entries, size_t count,
                          bool *entered);

/*
 * Dead padding inside a function that has unwind data and no exception handlers. A probe that calls
 * from there, with a frame of the same shape, is a frame that any unwinder can pass.
 */
struct landing {
    uint64_t address;            /* 0 if there is none */
    uint64_t way_out;            /* where that function leaves such a frame and returns */
    uint32_t frame_size;         /* with the return address */
    int8_t saved[CPU_REGISTERS]; /* where each register is kept, from the frame's end; or 0 */
};

enum { LANDING_SIZE = 8, LANDING_RETURN = 4 /* the offset of its return address */ };

/* The next padding of LANDING_SIZE bytes that nothing runs, consuming `function`; or 0. */
uint64_t code_next_padding(struct code_span *function);

/* The next code that does nothing but leave a frame of that shape, consuming `function`; or 0. */
uint64_t code_next_way_out(struct code_span *function, const struct landing *shape);

/* The first return address past `after` of what looks like a direct call of `target`; or 0. */
uint64_t code_next_call(struct code_span text, uint64_t after, uint64_t target);

/* Whether decoding from a little earlier comes to an instruction at this address. */
bool code_starts_instruction(struct code_span text, uint64_t address);

bool code_is_system_call(const uint8_t bytes[CPU_SYSCALL_SIZE]);

/* Whether this code loads `number`, and then at once makes that system call. */
bool code_is_numbered_call(const uint8_t bytes[CPU_NUMBERED_CALL_SIZE], uint32_t number);

/* Whether the system call instruction at `call` is that of glibc's own function for clone3. */
bool code_is_glibc_clone3(struct code_span text, uint64_t call);

/* The first instruction at or after `from` that seems to make one of these system calls; or 0. */
uint64_t code_next_system_call(struct code_span text, uint64_t from, const uint32_t *numbers,
                               size_t count);

/* Whether these CODE_CALL_SIZE bytes could end with a call. */
enum { CODE_CALL_SIZE = 7 };
bool code_ends_with_call(const uint8_t bytes[CODE_CALL_SIZE]);

/* Whether the code returns from a signal handler. */
bool code_is_signal_return(const uint8_t *bytes, size_t size);

/* The shape of a frame, as its function's way out shows it. */
struct frame_guess {
    bool from_fp; /* the frame ends at fp + offset, not sp + offset */
    int32_t offset;
    int32_t saved_fp; /* from the frame's end, or 0 */
};

/* For code with no unwind data: follows it from `pc` to a return. */
bool code_guess_frame(struct code_span text, uint64_t pc, struct frame_guess *guess);

/* Whether the function that starts `code` begins by making the frame pointer its own. */
bool code_sets_frame_pointer(struct code_span code);
