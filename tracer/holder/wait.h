/* Waiting for tasks. */
#pragma once

#include "tracer/holder/state.h"

static inline int stop_event(const struct stop *stop)
{
    return stop->ended ? 0 : stop->status >> 8;
}

/* The next report, with every task served in its turn. Returns false after a signal to us. */
bool wait_next(struct holder *holder, struct stop *stop);

/* Queues the stop of every task that has one. Returns false, and waits its turn, if any is queued.
 */
bool wait_collect(struct holder *holder);

/* The next stop of one task. If it is ending instead, returns false and leaves that to wait_next.
 */
bool wait_for_task(struct task *task, struct stop *stop);
