/* The functions and libraries whose names say nothing about a program. */
#pragma once

#include <stdbool.h>

/* What follows the last slash. */
const char *names_base(const char *path);

/* Whether a function, by its short name, only passes on its caller's request for memory. */
bool names_is_wrapper(const char *short_name);

/* Whether all code in the module at this path is such. */
bool names_is_wrapper_module(const char *path);

/* Whether the module at this path is the C or C++ library, or the dynamic linker. */
bool names_is_runtime_module(const char *path);

/* Whether a function, by its short name, is one of those that start a process or a thread. */
bool names_is_startup(const char *short_name);

/*
 * Whether a source file is part of the standard library of C++ or Rust, or of a container library.
 */
bool names_is_library_source(const char *path);

/* Whether all that it does is to start a process or a thread. */
bool names_is_startup_source(const char *path);
