/* The holder's end of the control. A recorder that is gone or stuck makes it detach. */
#pragma once

#include "tracer/holder/state.h"

bool messages_send(struct holder *holder, const struct message *message, const int *fds);

/* Waits for an answer, and acts on any order that comes first. */
bool messages_await(struct holder *holder, int patience_ms, struct message *message);

/* Acts on the orders that are there. */
void messages_poll(struct holder *holder);

/* `why` is NULL if the recorder knows. Only the first call counts. */
void messages_give_up(struct holder *holder, const char *why);

/* The recording cannot begin. `status` is that for a command that could not be run, or 0. */
void messages_fail(struct holder *holder, const struct error *error, int status);

extern const char messages_recorder_stuck[];
