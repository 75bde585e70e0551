/* The rows of a query, on standard output. */
#pragma once

#include "db/describe/table.h"
#include "db/read/sql.h"

enum rows_format { ROWS_TABLE, ROWS_CSV, ROWS_JSON };

/* Starts as {.format = ...}. */
struct rows_writer {
    enum rows_format format;
    const char *const *names;
    size_t columns, rows, results;
    bool on_terminal;
    struct table table;
};

struct sql_sink rows_sink(struct rows_writer *writer);
