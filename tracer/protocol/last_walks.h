/* The memory in which an engine keeps its recent walks; see capture/last_walk.h. Freestanding. */
#pragma once

#include "tracer/protocol/rule.h"

enum {
    LAST_WALKS_MOST = 256,
    LAST_WALKS_FRAMES = 1 << 15, /* which they share equally */
    LAST_WALKS_CROSSINGS = 1 << 14,
};

struct walked_frame {
    uint64_t pc;
    uint64_t sp;   /* 0 if a later walk cannot join this one here */
    uint64_t hash; /* of this frame and all its callers */
    union rule rule;
};

struct last_walk {
    uint32_t busy;  /* a thread is using it */
    uint32_t count; /* of frames, which are kept outermost first */
    uint32_t sent;  /* the recorder's copy has this many of the same outer frames */
    enum walk_end end;
    uint64_t seed; /* the channel's, at the time */
    struct walked_frame *frames;
    uint32_t fixed; /* this many outer frames have fixed sizes, whatever fp is */
} __attribute__((aligned(64)));

/* `walks` starts zeroed, and so does the rest in the probe. */
struct last_walks {
    struct last_walk walks[LAST_WALKS_MOST];
    uint64_t generation; /* changes with each call that may unmap a page */
    uint64_t crossings[LAST_WALKS_CROSSINGS] __attribute__((aligned(64)));
    struct walked_frame frames[LAST_WALKS_FRAMES];
};

/* How many walks of this depth fit: a power of two. */
static inline uint32_t last_walks_count(uint32_t depth)
{
    uint32_t count = LAST_WALKS_MOST;
    while (count * depth > LAST_WALKS_FRAMES)
        count /= 2;
    return count;
}
