/* Finds separate debug files, and checks that they belong to the program. */
#pragma once

#include <elfutils/libdw.h>

#include "symbolizer/debuginfo.h"
#include "symbolizer/elf_file.h"

/*
 * Opens `path` for reading if it is a regular file, or returns -1. Unless `root_fd` is -1, the path
 * and its symbolic links are resolved as if that directory were the root.
 */
int debug_file_open_regular(int root_fd, const char *path);

/* How much a file can tell: more for DWARF than for a symbol table, and 0 for neither. */
int debug_file_worth(struct elf_file *file);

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
