/* The signals and timers that interrupt the holder's wait for its tasks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Takes over every signal. A tick is then due ten times a second, and when `control` has input. */
void ticks_begin(int control);

/* Whether a tick has become due since the last call. One that has ends a rest. */
bool ticks_take(void);

/* Whether a signal has asked the holder to end. */
bool ticks_told_to_end(void);

/*
 * For a system call that Linux restarts after every signal. Returns false if a tick came and `call`
 * was abandoned, which may have been before, during or after the system call.
 */
bool ticks_call_until_tick(void (*call)(void *), void *argument);

/* Makes the next tick due after `delay`. */
void ticks_hasten(int64_t delay);

/* Puts the next tick off for three seconds, unless there is input or the rest is ended. */
void ticks_rest(void);
void ticks_end_rest(void);
