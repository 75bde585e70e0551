/*
 * The code objects that one process has been seen to run. Equal ones share an id, counted from 1.
 */
#pragma once

#include "tracer/recorder/ledger/hash_table.h"
#include "tracer/recorder/python/interpreter.h"
#include "tracer/recorder/python/lines.h"

/* Stands for all that come once the ids have run out. */
enum { CODE_ID_OF_THE_REST = (1 << PYTHON_CODE_ID_BITS) - 1 };

struct code {
    char *name, *file;
    struct line_table lines;
    int64_t first_traceable; /* before this offset, a frame is still being set up */
};

/* Starts zeroed, but for the first four. */
struct codes {
    const struct interpreter *interpreter;
    pid_t pid;
    int memory;         /* its /proc/PID/mem */
    uint64_t code_type; /* the address of PyCode_Type in it */
    struct code *all;   /* an stb_ds array */
    struct hash_table by_contents;
};

/* Reads the code object at `address` and returns its id, or 0 if there is none. */
uint32_t codes_read(struct codes *codes, uint64_t address);

/* Valid until the next codes_read; NULL for an id that was never given out. */
const struct code *codes_get(const struct codes *codes, uint32_t id);

void codes_destroy(struct codes *codes);
