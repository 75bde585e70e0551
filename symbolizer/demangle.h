/* C++ and Rust names as their authors wrote them. */
#pragma once

/* Returns the readable name, or a copy of `symbol` if it is not mangled. The caller frees it. */
char *demangle(const char *symbol);
