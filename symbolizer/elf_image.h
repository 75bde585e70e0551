/* Builds an ELF file in memory from named sections, since that is all that libdw can be given. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct image_section {
    const char *name;
    uint8_t *bytes; /* an stb_ds array; a section with none is left out */
};

/* Appends to the stb_ds array `*bytes`. A number is little-endian. */
void elf_image_append(uint8_t **bytes, const void *more, size_t size);
void elf_image_append_number(uint8_t **bytes, uint64_t number, size_t size);

/* Returns the file as an stb_ds array, and frees the bytes of the sections. */
uint8_t *elf_image_build(struct image_section *sections, size_t count);
