/* Where the signal handlers that are running on a stack will return to. */
#pragma once

#include <stdint.h>

struct signal_frame {
    uint64_t pc;
    uint64_t pc_at; /* where on the stack that is kept */
};

/* An stb_ds array, for the caller to free. It may include frames of handlers that have returned. */
struct signal_frame *signal_frames_find(int memory, uint64_t sp);
