/* The names of functions and source files in DWARF, as a reader would write them. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* Deeper nesting of entries than this is taken for damage, and not followed. */
enum { DWARF_MOST_NESTING = 512 };

/* Finds the entry that the attribute `name` of `entry` refers to. */
bool dwarf_names_follow(Dwarf_Die *entry, unsigned name, Dwarf_Die *target);

/* The qualified name of a function or of an inlined call, which the caller frees; or NULL. */
char *dwarf_names_function(Dwarf_Die *function);

/* `file` from a line table, made absolute if it has a `unit` that allows. The caller frees it. */
char *dwarf_names_file(Dwarf_Die *unit, const char *file);
