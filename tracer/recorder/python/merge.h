/*
 * Makes one stack of a thread's C frames and its Python frames. Each call of the evaluation loop
 * runs one group of Python frames, so both lists are read from the inside out, in step:
 *
 *     C frames                    Python frames      the stack
 *     PyList_New                                     PyList_New
 *     _PyEval_EvalFrameDefault    parse, load ]      parse, load
 *     an extension's function                        an extension's function
 *     _PyEval_EvalFrameDefault    <module> ]         <module>
 *     Py_RunMain                                     Py_RunMain
 */
#pragma once

#include "tracer/capture/walk.h"
#include "tracer/recorder/hooks/modules.h"
#include "tracer/recorder/python/codes.h"
#include "tracer/recorder/stacks/drafts.h"
#include "tracer/recorder/stacks/stacks.h"

/*
 * Starts zeroed, but for the first two. `module` and `codes` are set once there is an interpreter.
 */
struct merger {
    struct stacks *stacks;
    uint32_t depth;
    struct module module; /* the interpreter's */
    struct codes codes;
    struct drafts drafts;

    struct hash_table frame_locations;
    struct merged_frame *frames; /* an stb_ds array: the stack being made, innermost first */
    struct merged_node *last;    /* an stb_ds array: the last one's callers, outermost first */
    enum stack_root last_root;
};

/* The Python half of a stack: words of union python_frame, innermost first. */
struct python_half {
    const uint64_t *words;
    size_t count;
    enum walk_end end;
};

/* Returns the id in the trace of the stack, or 0 if it has no frames. `draft` may be 0. */
uint32_t merger_add(struct merger *merger, uint32_t draft, struct python_half python);

void merger_forget_last_stack(struct merger *merger);
void merger_destroy(struct merger *merger);
