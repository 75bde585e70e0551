/* The versions of CPython that are known, each as one row of offsets. */
#pragma once

#include <stddef.h>

#include "tracer/protocol/python.h"

/* How a code object maps its instructions to lines. */
enum line_format { LINES_LNOTAB, LINES_RANGES, LINES_LOCATIONS };

/* Where one version keeps what only the recorder reads. */
struct object_offsets {
    struct {
        uint16_t name; /* the qualified one, from 3.11 on */
        uint16_t file, first_line, line_table;
    } code;
    uint16_t ascii_text, other_text; /* the characters of a compact string */
};

/* What all versions have in common. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16,
    TYPE_NAME = 24,
    TYPE_DEALLOCATOR = 48,
    BYTES_CONTENTS = 32,
    STRING_STATE = 32,
    CODE_FIRST_TRACEABLE_BEFORE = 16, /* how far that field lies before the instructions */
};

struct python_layout {
    struct python_offsets walk;
    struct object_offsets objects;
};

struct python_version {
    int minor;
    enum line_format lines;
    struct python_layout layout;
    const struct published_offset *published; /* for python_take_published; or NULL */
};

enum { PYTHON_OLDEST_MINOR = 9, PYTHON_NEWEST_MINOR = 14, PYTHON_PUBLISHED_WORDS = 64 };

/* The row of CPython 3.`minor`, or NULL. */
const struct python_version *python_version_find(int minor);

/*
 * From 3.13 on, _PyRuntime begins with offsets for debuggers, which stay right when a bug-fix
 * release moves a field. Copies those into `layout`, or returns false if they are not there.
 */
bool python_take_published(const struct python_version *version,
                           const uint64_t runtime[PYTHON_PUBLISHED_WORDS],
                           struct python_layout *layout);
