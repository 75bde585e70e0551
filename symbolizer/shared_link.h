/* dwz moves the entries that several programs share into one file, and leaves links to it. */
#pragma once

#include <libelf.h>

/* Both point into the ELF file. */
struct shared_link {
    const char *path; /* NULL if there is no link */
    const void *id;   /* the shared file's build-id, or the checksum that stands for one */
    size_t id_size;
};

/*
 * Reads .gnu_debugaltlink, or .debug_sup, which is the same thing in DWARF 5. `buffers` is as for
 * elf_sections_unpack.
 */
struct shared_link shared_link_read(Elf *elf, void ***buffers);

/* The shared file of `dwz -5` has no build-id, but holds the checksum that links to it give. */
struct shared_link shared_link_to_itself(Elf *elf, void ***buffers);
