/* Makes a channel's memory, and maps it into our own. */
#pragma once

#include "common/error.h"
#include "tracer/protocol/channel.h"
#include "tracer/protocol/options.h"

/*
 * The memory is a memfd. But the limit on file size holds for those too, so under a low one it is a
 * System V segment instead, which lasts only while someone has it attached.
 */
struct channel_memory {
    int fd;
    int segment; /* -1 if it is the file */
};

/* Takes `memory->fd`: a new memfd that allows seals, or -1 with errno set. It stays the caller's.
 */
bool channel_create(struct channel_view *view, struct channel_memory *memory,
                    const struct trace_options *options, struct error *error);

bool channel_map(struct channel_view *view, struct channel_memory memory,
                 const struct trace_options *options);

/*
 * Touches a part of the channel before the target does. A shared page counts against the memory
 * limit of the cgroup that touches it first, and the target may be close to its own.
 */
void channel_charge(const void *part, size_t size);

/* Does nothing to a view that is not mapped. */
void channel_unmap(struct channel_view *view);
