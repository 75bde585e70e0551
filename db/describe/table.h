/* Rows of text, lined up in columns. Control characters in cells are escaped. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Starts as {.columns = N}. */
struct table {
    size_t columns;
    char **cells;
    struct table_column *layout;
};

/* Adds the next cell, row after row. A column with a number in it is aligned to the right. */
void table_add(struct table *table, const char *text, bool is_number);

size_t table_rows(const struct table *table);

/*
 * Moves the rows, as lines, to the end of an stb_ds array whose strings the caller frees. Rows that
 * are added afterwards line up with these as far as they fit.
 */
void table_drain(struct table *table, char ***lines);

void table_free(struct table *table);
