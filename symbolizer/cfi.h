/* The unwind rules in an ELF file's .eh_frame or .debug_frame. Addresses are the file's own. */
#pragma once

#include "symbolizer/elf_file.h"
#include "tracer/arch/arch.h"

enum { CFI_REGISTERS = CPU_PC }; /* all but the pc */

enum cfi_form {
    CFI_ABSENT,
    CFI_PLAIN,     /* the frame ends at `base` + `offset`, and keeps registers at fixed places */
    CFI_REALIGNED, /* it ends at the address stored at `base` + `offset`; `base` points at its own
                      old value */
    CFI_STORED,    /* as CFI_PLAIN, but it ends `addend` above the address that is stored there */
    CFI_OUTERMOST,
    CFI_COMPLEX,
};

struct cfi_rule {
    enum cfi_form form;
    unsigned base; /* a DWARF register number */
    int64_t offset;
    uint64_t addend;
    int64_t saved[CFI_REGISTERS]; /* for CFI_PLAIN: from the frame's end, or 0 if it is not saved */
    bool saves_elsewhere;         /* some register is at a place that `saved` cannot tell */
};

/* `file` must outlive it. Never fails. */
struct cfi *cfi_new(struct elf_file *file);
void cfi_free(struct cfi *cfi);

struct cfi_rule cfi_lookup(struct cfi *cfi, uint64_t address);

/* Finds the next function with no exception handlers, from `*cursor`, which starts at 0. */
bool cfi_next_plain_function(struct cfi *cfi, uint64_t *cursor, uint64_t *start, uint64_t *end);
