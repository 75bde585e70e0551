/* --daemon: going to the background, while whoever started us waits to hear that all is well. */
#pragma once

#include "common/error.h"

/*
 * Returns in the background, with the descriptor for daemon_release; or -1 if it cannot fork. The
 * foreground exits with the status that is released, or with `failure` if none is.
 */
int daemon_begin(int failure, struct error *error);

/*
 * Lets the foreground exit, and sends later messages to syslog. Closes `*parent` and sets it to -1,
 * after which this does nothing. Returns false if the foreground was gone.
 */
bool daemon_release(int *parent, int status);
