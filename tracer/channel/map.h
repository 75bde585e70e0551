/* Maps a channel into our own memory. */
#pragma once

#include "common/error.h"
#include "tracer/channel/channel.h"
#include "tracer/options.h"

/* Sizes and maps `fd`: a new memfd that allows seals, or -1 with errno set. It stays the caller's.
 */
bool channel_create(struct channel_view *view, int fd, const struct trace_options *options,
                    struct error *error);

/* `fd` is a file of the channel's size, and stays the caller's. */
bool channel_map(struct channel_view *view, int fd, const struct trace_options *options);

/* Does nothing to a view that is not mapped. */
void channel_unmap(struct channel_view *view);
