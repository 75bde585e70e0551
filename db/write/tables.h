/* How each type of row is laid out in memory, and where it goes. Private to this folder. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "db/write/rows.h"

enum { TABLE_MOST_COLUMNS = 20 };

enum column_type {
    COLUMN_INTEGER,
    COLUMN_ID,       /* 0 is NULL */
    COLUMN_OPTIONAL, /* a negative number is NULL */
    COLUMN_REAL,
    COLUMN_TEXT,         /* the writer keeps a copy */
    COLUMN_LASTING_TEXT, /* it outlives the writer */
    COLUMN_BLOB,         /* a struct short_blob */
};

struct column {
    const char *name;
    enum column_type type;
    size_t offset;
};

struct table {
    size_t row_size;
    /* One of these three. */
    const char *insert;  /* the table that rows are added to */
    const char *replace; /* likewise, where a row replaces any other with the same key */
    const char *change;  /* a statement that reads the rows from a table named `batch` */
    bool ids_ascend;     /* the first column is the rowid, and mostly one more than the last */
    /*
     * New rows go through staging.h, which pays if they have many columns, or a bare rowid. The
     * first column must be the rowid, and the rest all the table's others, in order.
     */
    bool is_large;
    bool has_bare_rowid;                           /* no column of the table stands for it */
    bool changes_large;                            /* its `change` is to rows of such a table */
    struct column columns[TABLE_MOST_COLUMNS + 1]; /* ending with one that has no name */
};

const struct table *table_of(enum row_type type);

/* For a type whose rows are inserted or replaced. */
static inline const char *table_name(enum row_type type)
{
    return table_of(type)->insert ? table_of(type)->insert : table_of(type)->replace;
}
