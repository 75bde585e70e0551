/* A user's own SQL, which can read the trace and do nothing else. */
#pragma once

#include <stddef.h>

#include "db/read/trace.h"

enum sql_type { SQL_NULL, SQL_NUMBER, SQL_TEXT };

/* The text of NULL is empty, and that of a blob is in hex. It lasts until the sink returns. */
struct sql_value {
    enum sql_type type;
    const char *text;
};

/* `begin` and `end` may be NULL. */
struct sql_sink {
    /* Called for each statement, before its rows. The names last until `end`. */
    void (*begin)(void *context, const char *const *names, size_t count);
    /* Returns false to stop, which is no failure. */
    bool (*row)(void *context, const struct sql_value *values);
    /* Follows each `begin`, also after a failure. */
    void (*end)(void *context);
    void *context;
};

/* Runs each statement of `text`. Reports progress, and can be cancelled. */
bool sql_run(struct trace *trace, const char *text, const struct sql_sink *sink,
             struct error *error);

/* Gives the sink a row for each public table or view: its name and its columns. */
bool sql_list_views(struct trace *trace, const struct sql_sink *sink, struct error *error);

/*
 * UTF-16 that begins with a byte order mark, as UTF-8 that the caller frees; NULL if it holds a
 * NUL. SQLite converts it, since a static program cannot load iconv's modules.
 */
char *sql_decode_utf16(const char *bytes, size_t size);
