/* How slow work reports to the user, and is cancelled. */
#pragma once

#include <stdbool.h>

/*
 * Called every few milliseconds of the work. `done` runs from 0 to 1, or is negative if unknown.
 */
struct progress {
    bool (*keep_going)(void *context, double done);
    void *context;
};

/* For work of unknown length: whether it has not been cancelled. */
static inline bool progress_goes_on(struct progress progress)
{
    return !progress.keep_going || progress.keep_going(progress.context, -1);
}
