/* The rows of a query, on standard output. */
#pragma once

#include "common/json.h"
#include "db/describe/table.h"
#include "db/read/sql.h"

enum rows_format { ROWS_TABLE, ROWS_CSV, ROWS_JSON };

/* Starts as {.format = ...}. */
struct rows_writer {
    enum rows_format format;
    const char *const *names;
    size_t columns, results;
    bool on_terminal;
    struct table table;
    struct json json;
};

struct sql_sink rows_sink(struct rows_writer *writer);
