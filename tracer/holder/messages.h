/* The holder's end of the control socket. A recorder that is gone or stuck makes it detach. */
#pragma once

#include "tracer/holder/state.h"

/* `fds` is as for control_send. Returns false, and gives up, if the recorder does not take it. */
bool messages_send(struct holder *holder, const struct message *message, const int *fds);

/* A note goes into the trace, under `process`, and to the user. A warning is for the user alone. */
__attribute__((format(printf, 3, 4))) void messages_note(struct holder *holder, uint32_t process,
                                                         const char *format, ...);
__attribute__((format(printf, 2, 3))) void messages_warn(struct holder *holder, const char *format,
                                                         ...);

/* Waits for an answer, and acts on any order to detach or rescan that comes first. */
bool messages_await(struct holder *holder, int patience_ms, struct message *message);

/* Acts on the orders that have arrived. */
void messages_poll(struct holder *holder);

/*
 * Begins to detach from every process. The recorder is told `why` at the end; pass NULL if it knows
 * the reason already. Only the first call counts.
 */
void messages_give_up(struct holder *holder, const char *why);

/* The recording cannot begin. `status` is that for a command that could not be run, or 0. */
void messages_fail(struct holder *holder, const struct error *error, int status);

extern const char messages_recorder_stuck[];
