/* One x86-64 ELF file: its layout and the functions that its symbol tables name. */
#pragma once

#include <libelf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "symbolizer/shared_link.h"

struct elf_function {
    const char *name; /* as in the table, less any @VERSION */
    uint64_t address; /* an ELF virtual address */
    uint64_t size;    /* 0 if the table does not say */
    bool global;      /* global or weak */
    bool indirect;    /* an ifunc: `address` is its resolver */
};

/*
 * Each returns NULL unless it is given a 64-bit ELF file. `fd` stays the caller's, and may be
 * closed at once. A file that is truncated or rewritten later must not crash the reader.
 */
struct elf_file *elf_file_open(int fd);

/* As elf_file_open, but it uses no descriptor of its own, so `fd` must stay open. */
struct elf_file *elf_file_borrow(int fd);

/*
 * Takes over `image`, from malloc: the PT_LOAD segments as read from a process, at their file
 * offsets. It has no sections, and the loader may have added `bias` to the addresses in PT_DYNAMIC.
 */
struct elf_file *elf_file_from_image(void *image, size_t size, uint64_t bias);

void elf_file_free(struct elf_file *file);

/* Owned by `file`. */
Elf *elf_file_handle(struct elf_file *file);

/* In hex, or NULL. */
const char *elf_file_build_id(struct elf_file *file);

/* `size` bytes of a build-id in hex, which the caller frees; NULL if that is no likely size. */
char *elf_file_format_build_id(const void *bytes, ssize_t size);

/* Whether it has debugging information of its own, compressed or not. */
bool elf_file_has_dwarf(struct elf_file *file);

/* The contents of one of its sections, uncompressed and owned by `file`; or NULL. */
Elf_Data *elf_file_unpack(struct elf_file *file, Elf_Scn *section);

struct shared_link elf_file_shared_link(struct elf_file *file);

/* Why some of what has been asked of it so far could not be read, as a clause; or NULL. */
const char *elf_file_flaw(struct elf_file *file);

/* Whether it has a full symbol table, and not only the dynamic one. */
bool elf_file_has_symtab(struct elf_file *file);

/*
 * Every defined function in .symtab, .dynsym and .gnu_debugdata, aliases included, in no order.
 * Read on first use, and owned by `file`.
 */
size_t elf_file_functions(struct elf_file *file, const struct elf_function **functions);

/* The function whose extent holds `address`, by its best-known alias; or NULL. */
const struct elf_function *elf_file_function_at(struct elf_file *file, uint64_t address);
