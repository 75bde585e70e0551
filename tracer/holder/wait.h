/* Waits for tasks to stop or end, and names each report of the kernel's. */
#pragma once

#include "tracer/holder/state.h"

/* The next report, with every task served in its turn. Returns false after a signal to us. */
bool wait_next(struct holder *holder, struct stop *stop);

/* Queues the stop of every task that has one. Does nothing and returns false if any is queued. */
bool wait_collect(struct holder *holder);

/*
 * The stop of a signal is only looked at, so the task takes the signal if the holder dies. After
 * this call it would not.
 */
void wait_drop_signal(struct task *task);

/* Whether the kernel would report the stops of this id to us. */
bool wait_is_tracee(pid_t tid);

/* Reaps the report of a thread if it says that the thread is exiting or has ended. */
bool wait_take_end(pid_t tid);

/*
 * The next stop of one task. If the task is ending instead, or an exec has replaced it, leaves that
 * to wait_next and fails. If it cannot run, marks its space as frozen and fails.
 */
bool wait_for_task(struct task *task, struct stop *stop);
