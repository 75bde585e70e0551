/* Short forms of C++ and Rust names. */
#pragma once

/*
 * A demangled name without its return type, parameters, template arguments and hash, such as
 * "std::vector<>::push_back". The caller frees it.
 */
char *shorten_name(const char *name);
