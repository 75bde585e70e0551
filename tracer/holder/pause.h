/* The holder's side of a scan's pauses; tracer/protocol/pause.h draws the exchange. */
#pragma once

#include "tracer/holder/state.h"

/* For `scan -p`: the one space that has just been seized gets no hooks, and waits for pauses. */
void pause_await_orders(struct holder *holder);

/*
 * With every task held, for WANT_PAUSE. Returns when the scanner has done, or has taken too long.
 */
void pause_serve(struct space *space);

/*
 * At a task's last stop. With --scan, offers the scanner the process once its last thread is there.
 */
void pause_at_exit(struct task *task, int wait_status);

/* Ends any pause that the space still owes. */
void pause_close(struct space *space);
