/* An output file that takes the place of the old one only when it is complete. */
#pragma once

#include <stdio.h>

#include "common/error.h"

struct output {
    FILE *file;
    const char *name;
    char *draft; /* NULL if it is written directly, as a pipe or a device is */
};

/* NULL and "-" are standard output. Refuses to replace a database, which may well be a trace. */
bool output_open(struct output *output, const char *path, struct error *error);

/* Puts the file in place if `keep`. Returns whether it did; the error is set if it could not. */
bool output_close(struct output *output, bool keep, struct error *error);
