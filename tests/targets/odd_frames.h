/* Functions that call `function(argument)` from a frame whose unwind data is unusual. */
#pragma once

#include <stddef.h>

/* Saves rbx, and makes the call after `prepare`, which must leave the stack pointer in rbx. */
#define ODD_FRAME(name, prepare)                                                                   \
    void name(size_t argument, void (*function)(size_t));                                          \
    __asm__(".pushsection .text\n"                                                                 \
            ".type " #name ", @function\n" #name ":\n"                                             \
            "    .cfi_startproc\n"                                                                 \
            "    push %rbx\n"                                                                      \
            "    .cfi_def_cfa_offset 16\n"                                                         \
            "    .cfi_offset %rbx, -16\n"                                                          \
            "    mov %rsp, %rbx\n" prepare "\n"                                                    \
            "    call *%rsi\n"                                                                     \
            "    mov %rbx, %rsp\n"                                                                 \
            "    pop %rbx\n"                                                                       \
            "    .cfi_def_cfa %rsp, 8\n"                                                           \
            "    ret\n"                                                                            \
            "    .cfi_endproc\n"                                                                   \
            ".size " #name ", . - " #name "\n"                                                     \
            ".popsection")

/* Only rbx tells where its frame ends, as in the dynamic loader's resolver. */
ODD_FRAME(with_frame_in_rbx, ".cfi_def_cfa_register %rbx; and $-256, %rsp");

/* Its frame ends at rsp + 8 + 24 - 16, as a DWARF expression. */
ODD_FRAME(with_frame_as_sum, ".cfi_escape 0x0f, 7, 0x77, 8, 0x48, 0x22, 0x08, 16, 0x1c");

/* Its frame ends at (rsp | rbx) + 16, which only libunwind can work out. */
ODD_FRAME(with_frame_as_formula, ".cfi_escape 0x0f, 7, 0x77, 0, 0x73, 0, 0x21, 0x23, 16");
