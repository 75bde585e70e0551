/* Divides a thread's stack and registers among the functions that own them. */
#pragma once

#include "tracer/scan/threads.h"

struct stack_frame {
    uint64_t start, end;
    uint64_t pc; /* in its function; 0 for a part that the unwinding does not reach */
    /* Its own values of the registers that it uses, wherever they are kept now; or 0. */
    uint64_t registers[THREAD_REGISTERS];
    /* Where in the frame it keeps its callers' registers, which are not its own; or 0. */
    uint64_t saved_at[THREAD_REGISTERS];
};

/*
 * An stb_ds array for the caller to free, innermost first. Together the frames cover the live
 * stack and the registers that calls preserve.
 */
struct stack_frame *frames_unwind(const struct scan_modules *modules,
                                  const struct thread_area *area);
