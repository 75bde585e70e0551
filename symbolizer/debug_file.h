/* Finds separate debug files, and checks that they belong to the program. */
#pragma once

#include <elfutils/libdw.h>

#include "symbolizer/elf_file.h"
#include "symbolizer/source.h"

/*
 * Opens the debug file for `source`, whose own contents are `program` or NULL; or returns -1. Sets
 * `*path`, which the caller frees, to where it was found, or to NULL.
 */
int debug_file_find(const struct debuginfo_source *source, struct elf_file *program, char **path);

/*
 * Opens the file of entries that dwz has moved out of `dwarf`, or returns -1. `path` is where
 * `dwarf` was found, or NULL.
 */
int debug_file_find_shared(const struct debuginfo_source *source, Dwarf *dwarf, const char *path);
