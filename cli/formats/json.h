/* Pieces of JSON that several commands write. */
#pragma once

#include <stdio.h>

#include "db/read/profile.h"

/* Writes `text` in quotes, or null for NULL. A byte that is not UTF-8 becomes U+FFFD. */
void json_string(FILE *out, const char *text);

/* Writes an stb_ds array of strings, and then another, as one list. */
void json_strings(FILE *out, char **first, char **second);

/* Writes the list of frames from `link` outwards. */
void json_stack(FILE *out, const struct profile *profile, uint32_t link);

/* Each of these writes a member that follows another, to standard output. */
void json_put_text(const char *name, const char *text); /* null if it is NULL or empty */
void json_put_number(const char *name, int64_t value);
void json_put_number_if(bool known, const char *name, int64_t value);
void json_put_flag(const char *name, bool value);

/* Opens an object in a list on standard output, on a line of its own. */
void json_begin_item(bool first);
