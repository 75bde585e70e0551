/*
 * A thread that owns a channel's robust futex, so that the kernel closes the channel when the
 * recorder dies, however it dies. It also passes the channel's doorbell on to an eventfd.
 */
#pragma once

#include "tracer/protocol/channel.h"

/* Returns NULL if no thread can be started. */
struct lifeline *lifeline_start(struct channel *shared, int wake_fd);

/* Closes the channel. */
void lifeline_end(struct lifeline *lifeline);
