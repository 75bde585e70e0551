/* Known leaks, in the `leak:PATTERN` files of LeakSanitizer and heaptrack. */
#pragma once

#include <stddef.h>

#include "db/read/trace.h"

/*
 * Each appends the file's patterns, less those already there, to the stb_ds array `*patterns`.
 * The text is UTF-8 or UTF-16, with any line ends; `name` is for messages. The
 * caller frees the array with lines_free.
 */
bool suppressions_read(const char *path, char ***patterns, struct error *error);
bool suppressions_parse(const char *name, const char *bytes, size_t size, char ***patterns,
                        struct error *error);

/* Appends those that the traced programs name in __lsan_default_suppressions(). */
bool suppressions_load(struct trace *trace, char ***patterns, struct error *error);
