/* Names an address in one ELF file: function, source file, line and inlined frames. */
#pragma once

#include "symbolizer/source.h"

/*
 * Never fails: with nothing to read, every address is unknown. For use by one thread at a time.
 * `source` is copied, but its strings, root and catalog must outlive the result.
 */
struct debuginfo *debuginfo_new(const struct debuginfo_source *source);
void debuginfo_free(struct debuginfo *info);

/* Whether a full symbol table or DWARF was found, and not just the dynamic symbols. */
bool debuginfo_found(const struct debuginfo *info);

/*
 * Describes the instruction at `address`, an ELF virtual address, innermost frame first. Returns
 * the number of frames, at least 1. They are valid until the next call.
 */
size_t debuginfo_lookup(struct debuginfo *info, uint64_t address,
                        const struct source_frame **frames);

/*
 * Why the lookups so far may lack names or lines that the program was built with, as a clause for
 * the caller to free; or NULL. That a file was stripped, and has no debug file, is no such reason.
 */
char *debuginfo_problem(struct debuginfo *info);

/* Opens the separate debug file of `source`, for its symbol table. Returns -1 if there is none. */
int debuginfo_open_separate(const struct debuginfo_source *source);
