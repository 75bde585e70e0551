/* Pieces of text that several commands write to standard output. */
#pragma once

#include "db/read/profile.h"

/* Ends the line. Control characters are escaped, and spaces at the end dropped. */
__attribute__((format(printf, 1, 2))) void print_line(const char *format, ...);

/* Prints an stb_ds array of lines, and frees it. */
void print_lines(char **lines);

/* A line for each caveat of the profile and of its summary. */
void print_notes(const struct profile *profile);

/* What was recorded, the notes, and an empty line. */
void print_recording(const struct profile *profile);

/* The same, and which scans the answer comes from. */
void print_scanned(const struct profile *profile);
