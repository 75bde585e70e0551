/* A window on the stack of a thread that is not running. */
#pragma once

#include "tracer/capture/walk.h"

struct remote_stack {
    struct stack_window window;
    int memory;
    uint64_t words[512];
};

/* `memory` is the process's /proc/PID/mem. Nothing is read until it is asked for. */
void remote_stack_init(struct remote_stack *stack, int memory);
