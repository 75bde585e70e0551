#include "tracer/recorder/ledger/timeline.h"

#include "common/clock.h"
#include "common/containers.h"

enum { THINNED_TOGETHER = 8 };

static void begin_slice(struct timeline *timeline, int64_t time)
{
    timeline->slice_end = time + timeline->slice;
    timeline->most_heap = timeline->most_mapped = timeline->now;
}

/* Of each few points, keeps the highest of each figure and the last: at most half of them. */
static void thin(struct timeline *timeline)
{
    struct moment *points = timeline->written;
    size_t kept = 1, count = arrlenu(points);
    for (size_t first = 1; first < count; first += THINNED_TOGETHER) {
        size_t end = first + THINNED_TOGETHER < count ? first + THINNED_TOGETHER : count;
        size_t heap = end - 1, mapped = end - 1, rss = end - 1;
        for (size_t i = end - 1; i >= first; i--) {
            heap = points[i].heap >= points[heap].heap ? i : heap;
            mapped = points[i].mapped > points[mapped].mapped ? i : mapped;
            rss = points[i].rss > points[rss].rss ? i : rss;
        }
        for (size_t i = first; i < end; i++)
            if (i == heap || i == mapped || i == rss || i == end - 1)
                points[kept++] = points[i];
            else
                WRITER_PUT(timeline->writer, timeline_drop_row, .process_id = timeline->process,
                           .time_ns = points[i].time);
    }
    arrsetlen(timeline->written, kept);
    int64_t even_slice = (timeline->now.time - points[0].time) / (TIMELINE_MOST_POINTS / 4);
    if (even_slice > timeline->slice)
        timeline->slice = even_slice;
}

static void write_point(struct timeline *timeline, struct moment point, bool even_if_unchanged)
{
    if (arrlen(timeline->written)) {
        struct moment last = arrlast(timeline->written);
        bool same = point.heap == last.heap && point.mapped == last.mapped &&
                    point.rss == last.rss && point.anonymous == last.anonymous;
        if (point.time <= last.time || (same && !even_if_unchanged))
            return;
    }
    WRITER_PUT(timeline->writer, timeline_row, .process_id = timeline->process,
               .time_ns = point.time, .heap_bytes = point.heap, .mmap_bytes = point.mapped,
               .rss_bytes = point.rss, .anon_bytes = point.anonymous);
    arrput(timeline->written, point);
    if (arrlen(timeline->written) >= TIMELINE_MOST_POINTS)
        thin(timeline);
}

void timeline_init(struct timeline *timeline, struct writer *writer, uint32_t process, int64_t time,
                   struct memory_use use)
{
    *timeline = (struct timeline){.writer = writer,
                                  .process = process,
                                  .slice = MILLISECOND,
                                  .now = {time, 0, 0, use.resident, use.anonymous}};
    write_point(timeline, timeline->now, true);
    begin_slice(timeline, time);
}

void timeline_next_slice(struct timeline *timeline, int64_t time)
{
    bool heap_first = timeline->most_heap.time < timeline->most_mapped.time;
    write_point(timeline, heap_first ? timeline->most_heap : timeline->most_mapped, false);
    write_point(timeline, heap_first ? timeline->most_mapped : timeline->most_heap, false);
    write_point(timeline, timeline->now, false);
    begin_slice(timeline, time);
}

void timeline_note_rss(struct timeline *timeline, int64_t time, struct memory_use use)
{
    timeline_note(timeline, time, timeline->now.heap, timeline->now.mapped);
    if (use.resident < 0)
        return;
    timeline->now.rss = use.resident;
    timeline->now.anonymous = use.anonymous;
}

void timeline_finish(struct timeline *timeline, int64_t time)
{
    timeline_next_slice(timeline, time);
    timeline->now.time = time;
    write_point(timeline, timeline->now, true);
    arrfree(timeline->written);
}
