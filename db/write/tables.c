#include "db/write/tables.h"

/* clang-format off */
#define TABLE(row, ...) [ROW_TYPE(row)] = {.row_size = sizeof(struct row), __VA_ARGS__}
#define FIELD(row, field, type) {#field, type, offsetof(struct row, field)}
#define INTEGER(row, field) FIELD(row, field, COLUMN_INTEGER)
#define ID(row, field) FIELD(row, field, COLUMN_ID)
#define OPTIONAL(row, field) FIELD(row, field, COLUMN_OPTIONAL)
#define REAL(row, field) FIELD(row, field, COLUMN_REAL)
#define TEXT(row, field) FIELD(row, field, COLUMN_TEXT)
#define BLOB(row, field) FIELD(row, field, COLUMN_BLOB)
#define LASTING_TEXT(row, field) FIELD(row, field, COLUMN_LASTING_TEXT)

static const struct table tables[ROW_TYPE_COUNT] = {
    TABLE(meta_text_row, .replace = "meta", .columns = {
        TEXT(meta_text_row, key), TEXT(meta_text_row, value)}),
    TABLE(meta_number_row, .replace = "meta", .columns = {
        TEXT(meta_number_row, key), INTEGER(meta_number_row, value)}),
    TABLE(process_row, .replace = "processes", .columns = {
        INTEGER(process_row, id), INTEGER(process_row, pid), ID(process_row, parent_id),
        TEXT(process_row, command), INTEGER(process_row, start_ns), OPTIONAL(process_row, end_ns),
        OPTIONAL(process_row, exit_status), INTEGER(process_row, static_bytes)}),
    TABLE(thread_row, .replace = "threads", .columns = {
        INTEGER(thread_row, id), INTEGER(thread_row, process_id), INTEGER(thread_row, tid),
        TEXT(thread_row, name)}),
    TABLE(note_row, .insert = "notes", .columns = {
        ID(note_row, process_id), TEXT(note_row, text), INTEGER(note_row, gap)}),
    TABLE(suppression_row, .insert = "suppressions", .columns = {
        TEXT(suppression_row, module), TEXT(suppression_row, text)}),
    TABLE(module_row, .insert = "modules", .columns = {
        INTEGER(module_row, id), TEXT(module_row, path), TEXT(module_row, build_id)}),
    TABLE(stack_row, .insert = "stacks", .is_large = true, .columns = {
        INTEGER(stack_row, id), LASTING_TEXT(stack_row, cut)}),
    TABLE(timeline_row, .replace = "timeline", .columns = {
        INTEGER(timeline_row, process_id), INTEGER(timeline_row, time_ns),
        INTEGER(timeline_row, heap_bytes), INTEGER(timeline_row, mmap_bytes),
        OPTIONAL(timeline_row, rss_bytes), OPTIONAL(timeline_row, anon_bytes)}),
    TABLE(timeline_drop_row,
        .change = "DELETE FROM timeline WHERE (process_id, time_ns) IN batch",
        .columns = {
        INTEGER(timeline_drop_row, process_id), INTEGER(timeline_drop_row, time_ns)}),
    TABLE(hook_row, .replace = "hook_rows", .columns = {
        INTEGER(hook_row, id), INTEGER(hook_row, process_id), TEXT(hook_row, function),
        TEXT(hook_row, module), OPTIONAL(hook_row, calls)}),
    TABLE(name_row, .insert = "names", .ids_ascend = true, .columns = {
        INTEGER(name_row, id), TEXT(name_row, text)}),
    TABLE(location_row, .insert = "locations", .ids_ascend = true, .columns = {
        INTEGER(location_row, id), ID(location_row, module_id), INTEGER(location_row, offset),
        TEXT(location_row, language)}),
    TABLE(frame_row, .replace = "location_frames", .columns = {
        INTEGER(frame_row, location_id), INTEGER(frame_row, level), ID(frame_row, function_id),
        ID(frame_row, file_id), ID(frame_row, line), INTEGER(frame_row, inlined)}),
    TABLE(node_row, .insert = "stack_nodes", .ids_ascend = true, .columns = {
        INTEGER(node_row, id), INTEGER(node_row, parent_id), INTEGER(node_row, location_id)}),
    TABLE(total_row, .replace = "total_rows", .columns = {
        INTEGER(total_row, id), INTEGER(total_row, process_id), LASTING_TEXT(total_row, kind),
        INTEGER(total_row, count), INTEGER(total_row, bytes), INTEGER(total_row, live_count),
        INTEGER(total_row, live_bytes), INTEGER(total_row, peak_bytes), INTEGER(total_row, peak_ns),
        INTEGER(total_row, temporary), INTEGER(total_row, unmatched_frees),
        INTEGER(total_row, peak_epoch)}),
    TABLE(site_row, .replace = "site_rows", .is_large = true, .columns = {
        INTEGER(site_row, id), INTEGER(site_row, total_id), ID(site_row, stack_id),
        INTEGER(site_row, count), INTEGER(site_row, bytes), INTEGER(site_row, live_count),
        INTEGER(site_row, live_bytes), INTEGER(site_row, peak_bytes), INTEGER(site_row, max_bytes),
        INTEGER(site_row, temporary), INTEGER(site_row, first_ns), INTEGER(site_row, peak_epoch)}),
    TABLE(call_row, .insert = "calls", .ids_ascend = true, .is_large = true, .columns = {
        INTEGER(call_row, id), INTEGER(call_row, process_id), INTEGER(call_row, thread_id),
        LASTING_TEXT(call_row, kind), LASTING_TEXT(call_row, api), ID(call_row, stack_id),
        ID(call_row, site_id), INTEGER(call_row, base), REAL(call_row, weight)}),
    TABLE(block_row, .insert = "block_rows", .ids_ascend = true, .is_large = true,
        .has_bare_rowid = true, .columns = {
        INTEGER(block_row, rowid), INTEGER(block_row, call_id), INTEGER(block_row, address),
        INTEGER(block_row, size), INTEGER(block_row, alloc_ns), INTEGER(block_row, lifetime_ns),
        INTEGER(block_row, free_call_id)}),
    /* These two inserts always conflict. Unlike an UPDATE, they take a batch in one pass. */
    TABLE(block_range_row, .changes_large = true,
        .change = "INSERT INTO block_rows (rowid, address, size) SELECT * FROM batch WHERE true"
            " ON CONFLICT (rowid) DO UPDATE SET address = excluded.address, size = excluded.size",
        .columns = {
        INTEGER(block_range_row, block_id), INTEGER(block_range_row, address),
        INTEGER(block_range_row, size)}),
    TABLE(block_free_row, .changes_large = true,
        .change = "INSERT INTO block_rows (rowid, alloc_ns, free_call_id) SELECT * FROM batch"
            " WHERE true ON CONFLICT (rowid) DO UPDATE"
            " SET lifetime_ns = excluded.alloc_ns - alloc_ns,"
            " free_call_id = excluded.free_call_id",
        .columns = {
        INTEGER(block_free_row, block_id), INTEGER(block_free_row, free_ns),
        INTEGER(block_free_row, free_call_id)}),
    TABLE(scan_row, .insert = "scans", .columns = {
        INTEGER(scan_row, id), INTEGER(scan_row, process_id), INTEGER(scan_row, time_ns),
        TEXT(scan_row, method), INTEGER(scan_row, pause_ns), TEXT(scan_row, allocator),
        INTEGER(scan_row, rss_bytes), INTEGER(scan_row, complete), INTEGER(scan_row, unknown_bytes),
        INTEGER(scan_row, fragmented), TEXT(scan_row, advice)}),
    TABLE(scan_memory_row, .insert = "scan_memory", .columns = {
        INTEGER(scan_memory_row, scan_id), LASTING_TEXT(scan_memory_row, part),
        INTEGER(scan_memory_row, bytes)}),
    TABLE(scan_allocator_row, .insert = "scan_allocators", .columns = {
        INTEGER(scan_allocator_row, scan_id), TEXT(scan_allocator_row, name),
        INTEGER(scan_allocator_row, count), INTEGER(scan_allocator_row, bytes),
        INTEGER(scan_allocator_row, cached_count), INTEGER(scan_allocator_row, cached_bytes),
        INTEGER(scan_allocator_row, releasable_bytes)}),
    TABLE(scan_doubt_row, .insert = "scan_doubts", .columns = {
        INTEGER(scan_doubt_row, scan_id), TEXT(scan_doubt_row, text)}),
    TABLE(scan_holder_row, .insert = "scan_holders", .columns = {
        INTEGER(scan_holder_row, scan_id), INTEGER(scan_holder_row, id),
        ID(scan_holder_row, parent_id), TEXT(scan_holder_row, name),
        INTEGER(scan_holder_row, count), INTEGER(scan_holder_row, bytes),
        INTEGER(scan_holder_row, retained_bytes)}),
    TABLE(scan_group_row, .insert = "scan_groups", .columns = {
        INTEGER(scan_group_row, scan_id), ID(scan_group_row, holder_id),
        LASTING_TEXT(scan_group_row, state), TEXT(scan_group_row, type),
        INTEGER(scan_group_row, count), INTEGER(scan_group_row, bytes),
        ID(scan_group_row, stack_id), INTEGER(scan_group_row, inferred),
        INTEGER(scan_group_row, id), ID(scan_group_row, leak_id), INTEGER(scan_group_row, cycle),
        INTEGER(scan_group_row, pinned_bytes)}),
    TABLE(scan_sample_row, .replace = "scan_samples", .columns = {
        INTEGER(scan_sample_row, scan_id), INTEGER(scan_sample_row, group_id),
        INTEGER(scan_sample_row, address), INTEGER(scan_sample_row, size),
        BLOB(scan_sample_row, content)}),
    TABLE(scan_answer_row, .insert = "scan_answers", .columns = {
        INTEGER(scan_answer_row, token), ID(scan_answer_row, scan_id), TEXT(scan_answer_row, error),
        INTEGER(scan_answer_row, is_last)}),
    TABLE(unmatched_row, .insert = "unmatched_rows", .columns = {
        INTEGER(unmatched_row, call_id), INTEGER(unmatched_row, address),
        INTEGER(unmatched_row, time_ns)}),
};
/* clang-format on */

const struct table *table_of(enum row_type type)
{
    return &tables[type];
}
