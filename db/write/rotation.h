/* What a new file of a recording is to begin with. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct rotation {
    int64_t from_ns;
    bool sheds;           /* if so, only the stacks and sites of `kept_nodes` carry over */
    uint32_t *kept_nodes; /* an stb_ds array of ids in order, with the callers of each */
};
