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
    int segment;        /* -1 if it is the file */
    unsigned halvings;  /* how often its tables are halved, for a target that is short of room */
    bool charged_to_us; /* the target is in another cgroup; see channel_charge */
};

enum { CHANNEL_MOST_HALVINGS = 5 };

/* The view of a channel that is mapped at `address`, in any process. */
struct channel_view channel_lay_out(uint64_t address, struct channel_memory memory,
                                    const struct trace_options *options);

/*
 * Takes `memory->fd`: a new memfd that allows seals, or -1 with errno set. It stays the caller's.
 */
bool channel_create(struct channel_view *view, struct channel_memory *memory,
                    const struct trace_options *options, struct error *error);

bool channel_map(struct channel_view *view, struct channel_memory memory,
                 const struct trace_options *options);

/*
 * Touches the start of a table, or of the channel, before the target does. A shared page counts
 * against the memory limit of the cgroup that touches it first, and the target may be close to its
 * own. A new channel is charged as far as every recording uses it, and the recorder charges the
 * rest as the tables grow.
 */
void channel_charge(const struct channel_view *view, const void *part, size_t size);

/* Does nothing to a view that is not mapped. */
void channel_unmap(struct channel_view *view);
