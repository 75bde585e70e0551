/*
 * Finds out whether the compiler has inlined or copied a program's own allocator, as link-time
 * optimization does. No hook sees the calls that it has treated so.
 */
#pragma once

#include "tracer/recorder/hooks/allocators.h"
#include "tracer/recorder/hooks/binary.h"

/*
 * A clause that says what is missed, for the caller to free; or NULL. `symbols` is the file that
 * has the binary's symbol table, and `is_libc` says that the C library is linked into it.
 */
char *inlining_explain(struct binary *binary, struct elf_file *symbols,
                       const struct families *families, bool is_libc);
