/* Opens the DWARF in one ELF file, however it is compressed. */
#pragma once

#include <elfutils/libdw.h>

#include "symbolizer/elf_file.h"

/* Returns NULL if `file` has no DWARF that can be read. End it with dwarf_end, before `file`. */
Dwarf *dwarf_file_begin(struct elf_file *file);
