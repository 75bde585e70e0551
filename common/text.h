/* Text from a target or a trace is not trusted to be UTF-8, or harmless to a terminal. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Decodes the UTF-8 character at `text`. Returns its length, or 0 if it is malformed. */
size_t text_decode(const char *text, uint32_t *code);

/* A copy, which the caller frees, with each control character and malformed byte as \xNN. */
char *text_printable(const char *text);

/* Moves past a character of printable text, and returns the columns it takes in this locale. */
int text_step(const char **printable, uint32_t *code);

/* The columns that all of it takes. */
int text_width(const char *printable);

/* A path as it is typed into a shell, for the caller to free. */
char *text_quoted_for_shell(const char *path);
