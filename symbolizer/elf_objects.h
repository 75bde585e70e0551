/* The variables that an ELF file's symbol tables name. */
#pragma once

#include "symbolizer/elf_file.h"

struct elf_object {
    const char *name; /* owned by the file */
    uint64_t address; /* an ELF virtual address, or an offset in the file's block of TLS */
    uint64_t size;
    bool per_thread;
};

/* An stb_ds array in no order, aliases included, for the caller to free. */
struct elf_object *elf_objects_read(struct elf_file *file);
