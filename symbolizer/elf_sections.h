/* The sections of an ELF file: finding them by name, unpacking them, and bounding their size. */
#pragma once

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

/* "" if it has none. */
const char *elf_sections_name(Elf *elf, Elf_Scn *section);

/*
 * The next section with contents after `section`, or from the start if that is NULL, that is called
 * `name`. ".debug_info" also finds ".zdebug_info", which is compressed in the older way.
 */
Elf_Scn *elf_sections_next(Elf *elf, Elf_Scn *section, const char *name);

/*
 * Hides from libelf and libdw whatever would take them past `budget` bytes of memory. Returns
 * whether all is still there. `fd` is the file, or -1 if `elf` is in memory.
 */
bool elf_sections_limit(Elf *elf, int fd, uint64_t budget);

/*
 * The contents of a section, which from now on are uncompressed for libdw too; or NULL. Memory that
 * must be freed after `elf` has ended is added to the stb_ds array `*buffers`.
 */
Elf_Data *elf_sections_unpack(Elf *elf, Elf_Scn *section, void ***buffers);

/* Makes libdw see `bytes`, which must outlive the file, as the contents of `section`. */
void elf_sections_substitute(Elf_Scn *section, void *bytes, size_t size);

/* Unpacks xz data of at most `budget` bytes. The caller frees the result, which may be NULL. */
void *elf_sections_unpack_xz(const Elf_Data *packed, uint64_t budget, size_t *size);
