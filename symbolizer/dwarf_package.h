/*
 * Takes one unit out of the files that -gsplit-dwarf leaves: a .dwo file, or a .dwp package of
 * many, which libdw cannot read before version 0.191.
 */
#pragma once

#include "symbolizer/elf_file.h"

/*
 * Returns a plain .dwo file for the unit with this id, as an stb_ds array of bytes; or NULL if
 * `file` cannot hold it. `version` is the unit's version of DWARF.
 */
uint8_t *dwarf_package_extract(struct elf_file *file, uint64_t id, unsigned version);
