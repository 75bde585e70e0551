/* C++ and Rust names as their authors wrote them. */
#pragma once

#include <stdbool.h>

/*
 * Returns the readable name, or a copy of `symbol` if it is not mangled. The caller frees it. A
 * compiler's clone of a function (f.isra.0, f.cold) gets the name of that function, and return
 * types and Rust's hashes are left out. A symbol over 32 KiB, or that would grow past 256 KiB,
 * stays mangled.
 */
char *demangle(const char *symbol);

/* Whether `symbol` starts as the names of C++ and Rust do. */
bool demangle_applies(const char *symbol);
