/* From an address to its source line and the chain of calls that were inlined there. */
#pragma once

#include <elfutils/libdw.h>

#include "symbolizer/dwarf_split.h"

/*
 * `dwarf` is that of `file`. All three must outlive the index. A unit is read when an address first
 * falls in it.
 */
struct dwarf_index *dwarf_index_new(Dwarf *dwarf, struct elf_file *file, struct dwarf_split *split);
void dwarf_index_free(struct dwarf_index *index);

/* Whether any of what has been read so far made no sense. */
bool dwarf_index_is_damaged(const struct dwarf_index *index);

/*
 * Appends the frames at `address`, innermost first, to the stb_ds array `*frames`; none if no unit
 * covers it. The last frame is given a function only if `name_outermost`. The index owns the text.
 */
void dwarf_index_lookup(struct dwarf_index *index, uint64_t address, bool name_outermost,
                        struct source_frame **frames);
