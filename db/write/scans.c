#include "db/write/scans.h"

#include <string.h>

#include "common/containers.h"

static void put_summary(struct writer *writer, const struct scan *scan)
{
    const struct scan_result *result = &scan->result;
    WRITER_PUT(writer, scan_row, .id = scan->id, .process_id = scan->process_id,
               .time_ns = scan->time_ns, .method = scan->method, .pause_ns = scan->pause_ns,
               .allocator = scan_allocator_name(result), .rss_bytes = result->rss_bytes,
               .complete = result->complete, .unknown_bytes = result->unknown_bytes,
               .fragmented = result->fragmented, .advice = result->advice);
    for (int part = 0; part < SCAN_PARTS; part++)
        WRITER_PUT(writer, scan_memory_row, .scan_id = scan->id,
                   .part = scan_part_name((enum scan_part)part), .bytes = result->memory[part]);
    FOR_EACH (allocator, result->allocators)
        WRITER_PUT(writer, scan_allocator_row, .scan_id = scan->id, .name = allocator->name,
                   .count = allocator->count, .bytes = allocator->bytes,
                   .cached_count = allocator->cached_count, .cached_bytes = allocator->cached_bytes,
                   .releasable_bytes = allocator->releasable_bytes);
    FOR_EACH (doubt, result->doubts)
        WRITER_PUT(writer, scan_doubt_row, .scan_id = scan->id, .text = *doubt);
}

static void put_group(struct writer *writer, int64_t scan_id, int64_t id,
                      const struct scan_group *group)
{
    WRITER_PUT(writer, scan_group_row, .scan_id = scan_id, .holder_id = group->holder,
               .state = scan_state_name(group->state), .type = group->type, .count = group->count,
               .bytes = group->bytes, .stack_id = group->stack, .inferred = group->inferred,
               .id = id, .leak_id = group->leak, .cycle = group->cycle,
               .pinned_bytes = group->pinned_bytes);
    for (size_t i = 0; i < group->sample_count; i++) {
        const struct scan_sample *sample = &group->samples[i];
        struct scan_sample_row row = {.scan_id = scan_id,
                                      .group_id = id,
                                      .address = sample->address,
                                      .size = sample->size,
                                      .content.size = sample->content_size};
        _Static_assert(sizeof row.content.bytes == sizeof sample->content, "they hold the same");
        memcpy(row.content.bytes, sample->content, sample->content_size);
        writer_put(writer, ROW_TYPE(scan_sample_row), &row);
    }
}

void scans_put(struct writer *writer, const struct scan *scan)
{
    const struct scan_result *result = &scan->result;
    put_summary(writer, scan);
    FOR_EACH (holder, result->holders)
        WRITER_PUT(writer, scan_holder_row, .scan_id = scan->id, .id = holder - result->holders + 1,
                   .parent_id = holder->parent, .name = holder->name, .count = holder->count,
                   .bytes = holder->bytes, .retained_bytes = holder->retained_bytes);
    FOR_EACH (group, result->groups)
        put_group(writer, scan->id, group - result->groups + 1, group);
}
