/* The one region of a target that holds the channel, the probe's code and its state. */
#pragma once

#include "tracer/holder/fast/budget.h"
#include "tracer/holder/remote.h"

/* Addresses in the target. */
struct core {
    uint64_t channel, code, state;
    struct budget budget;
};

/* Maps it, and the space's view of the channel. */
bool core_create(struct space *space, struct remote *remote, struct core *core,
                 struct channel_memory *memory, struct error *error);

/* The channel as the probe sees it. */
struct channel_view core_view(const struct space *space, const struct core *core);

/* The bytes of a landing, which are the same wherever it is. */
const uint8_t *core_landing_code(void);

/* Fails if the held task's seccomp filters are known to forbid the probe's own system calls. */
bool core_may_run(const struct task *task, struct error *error);
