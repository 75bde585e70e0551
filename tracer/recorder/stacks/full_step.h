/* One step of an unwind with every register, by libunwind. For frames that no rule describes. */
#pragma once

#include "tracer/capture/walk.h"
#include "tracer/recorder/hooks/modules.h"

struct full_stepper *full_stepper_new(const struct modules *modules);
void full_stepper_free(struct full_stepper *stepper);

/* Turns `cpu`, whose pc is as in a `struct frame`, into its caller's state. */
bool full_step(struct full_stepper *stepper, struct stack_window *window, struct cpu_state *cpu);
