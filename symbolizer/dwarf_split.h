/*
 * With -gsplit-dwarf a program keeps only a skeleton of each unit, with its line table. The
 * functions, and so the inlined calls, are in a .dwo file or a .dwp package. This finds them.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbolizer/elf_file.h"
#include "symbolizer/source.h"

/*
 * `file` holds the skeletons, and was found at `path`, which may be NULL. It and `source` must
 * outlive the result.
 */
struct dwarf_split *dwarf_split_new(const struct debuginfo_source *source, struct elf_file *file,
                                    const char *path);
void dwarf_split_free(struct dwarf_split *split);

/*
 * Finds the root of the entries that belong to `skeleton`. They are valid until `split` is freed.
 */
bool dwarf_split_find(struct dwarf_split *split, Dwarf_Die *skeleton, Dwarf_Die *entries);

/* The name of the first .dwo file that was looked for in vain, or NULL. */
const char *dwarf_split_missing(const struct dwarf_split *split);
