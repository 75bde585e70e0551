/* Text that is built piece by piece, and stb_ds arrays of strings that own them. */
#pragma once

/* Adds to the end of `*line`, which may be NULL at first, and which the caller frees. */
__attribute__((format(printf, 2, 3))) void lines_extend(char **line, const char *format, ...);

/* Frees the array and each of its strings. */
void lines_free(char **lines);
