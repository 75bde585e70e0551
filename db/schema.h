/* What the write side and the read side agree on. The tables are in schema.sql. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/kind.h"

enum {
    SCHEMA_APPLICATION_ID = 0x616c7472, /* "altr" */
    SCHEMA_VERSION = 2,
    SCHEMA_MAX_LEVELS = 1024, /* of inlining at one location */
};

/* The parent_id above the outermost frame of a stack. */
enum stack_root { STACK_WHOLE = 0, STACK_CUT_BY_DEPTH = -1, STACK_CUT_BY_UNWIND = -2 };

/* The value of a `kind` column. */
const char *schema_kind_name(enum kind kind);

/* The statements that create every table and view. */
const char *schema_statements(void);

/*
 * A recorder holds a lock on its file, which ends with it however it ends. Closing any descriptor
 * of a file drops SQLite's locks on it, so `fd` must stay open for as long as the connection does.
 */
bool schema_lock_recording(int fd);
bool schema_is_recording(int fd);

/* How a note starts if only names are missing, and no count is. A module's path may follow. */
#define SCHEMA_NAMES_NOTE "Names in "
