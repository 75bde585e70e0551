/* The `timeline` rows of one process: for each slice of time, its highest points and its last. */
#pragma once

#include "db/write/writer.h"
#include "tracer/linux/proc.h"

enum { TIMELINE_MOST_POINTS = 1024 };

struct moment {
    int64_t time, heap, mapped;
    int64_t rss, anonymous; /* negative if unknown */
};

struct timeline {
    struct writer *writer;
    uint32_t process;
    int64_t slice, slice_end;
    struct moment now, most_heap, most_mapped;
    struct moment *written; /* an stb_ds array */
};

void timeline_init(struct timeline *timeline, struct writer *writer, uint32_t process, int64_t time,
                   struct memory_use use);

/* Writes the points of the present slice, and begins the next at `time`. */
void timeline_next_slice(struct timeline *timeline, int64_t time);

/* `time` must be later than in any call before. */
static inline void timeline_note(struct timeline *timeline, int64_t time, int64_t heap,
                                 int64_t mapped)
{
    if (__builtin_expect(time >= timeline->slice_end, 0))
        timeline_next_slice(timeline, time);
    timeline->now.time = time;
    timeline->now.heap = heap;
    timeline->now.mapped = mapped;
    if (__builtin_expect(heap > timeline->most_heap.heap, 0))
        timeline->most_heap = timeline->now;
    if (__builtin_expect(mapped > timeline->most_mapped.mapped, 0))
        timeline->most_mapped = timeline->now;
}

/* Also what brings the rows up to date when there are no events. */
void timeline_note_rss(struct timeline *timeline, int64_t time, struct memory_use use);

/* Writes the last point, and frees the memory. */
void timeline_finish(struct timeline *timeline, int64_t time);
