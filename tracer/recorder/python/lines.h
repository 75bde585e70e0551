/* Decodes the table in a code object that gives each instruction its line. */
#pragma once

#include "tracer/recorder/python/versions.h"

struct line_table {
    enum line_format format;
    int first_line;
    uint8_t *bytes;
    size_t size;
};

/*
 * The line of the instruction `offset` bytes into the code, or 0 if it has none. Takes any bytes.
 */
int line_table_find(const struct line_table *table, int64_t offset);
