/* What can be told about a trace from its file alone, before SQLite opens it. */
#pragma once

#include "common/error.h"

enum trace_journal {
    JOURNAL_ROLLBACK,
    JOURNAL_WITH_LOG,    /* WAL mode, and a -wal file lies beside it */
    JOURNAL_WITHOUT_LOG, /* WAL mode, but all is in the one file */
};

/* Returns a descriptor of a regular file, or -1. */
int trace_file_open(const char *path, struct error *error);

/* Whether this is a regular file that holds an SQLite database, a trace or not. */
bool trace_file_is_database(const char *path);

/* Fails if the file is no SQLite database, is truncated, or is no longer at `path`. */
bool trace_file_check(int fd, const char *path, enum trace_journal *journal, struct error *error);

/* The name of the trace in this directory that was last written to, which the caller frees. */
char *trace_file_newest(struct error *error);
