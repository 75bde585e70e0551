/*
 * How much of a target's memory the probe may take. The process that gets profiled is often near a
 * limit: of its cgroup, of its address space or data, or of what it may lock.
 */
#pragma once

#include "tracer/holder/state.h"
#include "tracer/protocol/map.h"

struct budget {
    struct channel_memory channel; /* with `halvings` and `charged_to_us` set */
    uint32_t thread_mask;
    size_t channel_size, state_size;
};

/* Chooses the largest tables that leave the task room to spare. Fails if the smallest do not. */
bool budget_choose(const struct task *task, struct budget *budget, struct error *error);
