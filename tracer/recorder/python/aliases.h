/*
 * Makes every call of pymalloc reach the function's first instruction, where a hook sees it.
 *
 * Python calls its allocator through a table of pointers. A compiler that has a profile turns most
 * such calls into
 *
 *     if (table.malloc == _PyObject_Malloc) { ...the function, inlined... } else table.malloc(...);
 *
 * So each pointer is replaced by an alias: another address that does the same, such as the padding
 * that runs into the function. An alias is the target's own code and is valid for ever, which
 * matters because a thread or tracemalloc may hold a copy of it when the recording ends.
 */
#pragma once

#include "tracer/recorder/python/interpreter.h"

struct alias {
    /* The file's own. That of the function, if it needs no alias; 0 if there is no room for one. */
    uint64_t address;
    bool is_new_jump; /* the binary has none, so a jump must be written at `address` */
};

struct alias alias_find(const struct binary *binary, const struct interpreter *interpreter,
                        enum python_function function);
