/* The variables of an ELF file: where they are, and what they hold before the program runs. */
#pragma once

#include "symbolizer/elf_file.h"

/*
 * In both functions, `bias` is 0 for a file, and for an image from a process what the loader added
 * to its addresses. Addresses are the file's own.
 */

/* The address of the variable that the file defines under this name, or 0. */
uint64_t elf_data_find(struct elf_file *file, uint64_t bias, const char *name);

/* The part of a file's writable segment that the file has contents for. */
struct elf_data {
    uint64_t address;
    uint64_t *words; /* an stb_ds array; pointers within the file are filled in */
};

/* An stb_ds array, with an element for each writable segment. */
struct elf_data *elf_data_read(struct elf_file *file, uint64_t bias);
void elf_data_free(struct elf_data *segments);

/* The `count` words at `address`, which belong to `segments`; or NULL. */
uint64_t *elf_data_at(const struct elf_data *segments, uint64_t address, size_t count);
