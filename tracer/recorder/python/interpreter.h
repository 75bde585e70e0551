/* What one binary says about the CPython in it. Addresses are the file's own. */
#pragma once

#include "tracer/recorder/hooks/binary.h"
#include "tracer/recorder/python/versions.h"

/* The functions that the interpreter calls through pointers. The first four are pymalloc. */
enum python_function {
    PYTHON_MALLOC,
    PYTHON_CALLOC,
    PYTHON_REALLOC,
    PYTHON_FREE,
    PYTHON_FREE_CODE,
    PYTHON_FUNCTIONS,
};

enum { PYTHON_TABLE_FUNCTIONS = PYTHON_FREE_CODE };

/* How each of them is hooked, with its name in CPython's source and the name that blocks get. */
extern const struct python_hook {
    const char *name, *api;
    struct hook hook;
} python_hooks[PYTHON_FUNCTIONS];

struct address_range {
    uint64_t start, end;
};

struct interpreter {
    char name[32];        /* such as "CPython 3.12" */
    struct error refusal; /* why it cannot be read, as a clause; or "". Then the rest is unset */

    const struct python_version *version;
    struct python_layout layout;
    uint64_t runtime, code_type;
    struct address_range *loop; /* an stb_ds array: the parts of the evaluation loop */

    uint64_t functions[PYTHON_FUNCTIONS]; /* pymalloc's are 0 in a build without it */
    uint64_t *tables; /* an stb_ds array: where pymalloc's four pointers lie in a row */
};

/*
 * The interpreter in `binary`, which owns it; or NULL if there is none. Without --python, only its
 * name and refusal are worked out.
 */
const struct interpreter *interpreter_of(struct binary *binary,
                                         const struct trace_options *options);
void interpreter_free(struct interpreter *interpreter);

/* The address of a variable that `binary` defines, or 0. */
uint64_t interpreter_variable(const struct binary *binary, const char *name);
