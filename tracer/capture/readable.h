/* How the probe asks whether it may read a page of its own process. Freestanding. */
#pragma once

#include "tracer/protocol/send.h"

/* The kernel reads the mask before it rejects the operation, and then has changed nothing. */
static inline bool page_is_readable(uint64_t page)
{
    return page && cpu_syscall(__NR_rt_sigprocmask, ~UINT64_C(0), page, 0, 8) == -EINVAL;
}
