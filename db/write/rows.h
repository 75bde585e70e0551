/*
 * The rows that a recording writes. A field has the name of its column in schema.sql, and tables.c
 * says how each type of row is stored.
 *
 * Every id is handed out by the recorder and counts from 1 over the whole recording. None depends
 * on what a file holds, so a row keeps its id, and its references, if it is copied to another file.
 *
 * An id of 0, a text of NULL and an optional number below 0 are all stored as NULL.
 */
#pragma once

#include <stdint.h>

enum { ROW_UNKNOWN = -1 }; /* for an optional number */

struct meta_text_row {
    const char *key, *value;
};

struct meta_number_row {
    const char *key;
    int64_t value;
};

struct process_row {
    int64_t id, pid, parent_id;
    const char *command;
    int64_t start_ns;
    int64_t end_ns, exit_status; /* optional */
    int64_t static_bytes;
};

struct thread_row {
    int64_t id, process_id, tid;
    const char *name;
};

struct note_row {
    int64_t process_id;
    const char *text;
    int64_t gap;
};

struct suppression_row {
    const char *module, *text;
};

struct module_row {
    int64_t id;
    const char *path, *build_id;
};

struct stack_row {
    int64_t id;
    const char *cut; /* not copied */
};

struct timeline_row {
    int64_t process_id, time_ns, heap_bytes, mmap_bytes;
    int64_t rss_bytes, anon_bytes; /* optional */
};

/* Deletes a timeline_row. */
struct timeline_drop_row {
    int64_t process_id, time_ns;
};

struct hook_row {
    int64_t id, process_id;
    const char *function, *module;
    int64_t calls; /* optional */
};

struct name_row {
    int64_t id;
    const char *text;
};

struct location_row {
    int64_t id, module_id, offset;
    const char *language; /* NULL for machine code */
};

struct frame_row {
    int64_t location_id, level, function_id, file_id;
    int64_t line; /* 0 if unknown */
    int64_t inlined;
};

struct node_row {
    int64_t id, parent_id, location_id;
};

struct total_row {
    int64_t id, process_id;
    const char *kind; /* not copied */
    int64_t count, bytes, live_count, live_bytes, peak_bytes, peak_ns, temporary, unmatched_frees;
    int64_t peak_epoch;
};

struct site_row {
    int64_t id, total_id, stack_id;
    int64_t count, bytes, live_count, live_bytes, peak_bytes, max_bytes, temporary, first_ns;
    int64_t peak_epoch;
};

struct call_row {
    int64_t id, process_id, thread_id;
    const char *kind, *api; /* not copied */
    int64_t stack_id, site_id, base;
    double weight;
};

struct block_row {
    int64_t rowid, call_id, address, size, alloc_ns, lifetime_ns, free_call_id;
};

/* The lifetime_ns and free_call_id of a live block. They are wide, so its free fits in place. */
#define BLOCK_LIVE_LIFETIME (-(INT64_C(1) << 46))
#define BLOCK_LIVE_CALL (-(INT64_C(1) << 22))

/* Changes a block_row to the part of its mapping that is about to be freed. */
struct block_range_row {
    int64_t block_id, address, size;
};

/* Ends a block_row that was written while it was live. Quickest in the order of the ids. */
struct block_free_row {
    int64_t block_id, free_ns, free_call_id;
};

struct unmatched_row {
    int64_t call_id, address, time_ns;
};

struct scan_row {
    int64_t id, process_id, time_ns;
    const char *method;
    int64_t pause_ns;
    const char *allocator;
    uint64_t rss_bytes, complete, unknown_bytes, fragmented;
    const char *advice;
};

struct scan_memory_row {
    int64_t scan_id;
    const char *part; /* not copied */
    uint64_t bytes;
};

struct scan_allocator_row {
    int64_t scan_id;
    const char *name;
    uint64_t count, bytes, cached_count, cached_bytes, releasable_bytes;
};

struct scan_doubt_row {
    int64_t scan_id;
    const char *text;
};

struct scan_holder_row {
    int64_t scan_id, id, parent_id;
    const char *name;
    uint64_t count, bytes, retained_bytes;
};

struct scan_group_row {
    int64_t scan_id, holder_id;
    const char *state; /* not copied */
    const char *type;
    uint64_t count, bytes;
    int64_t stack_id, inferred, id, leak_id, cycle;
    uint64_t pinned_bytes;
};

struct scan_answer_row {
    int64_t token, scan_id;
    const char *error;
    int64_t is_last;
};

/* With no bytes, it is stored as NULL. */
struct short_blob {
    uint8_t size;
    uint8_t bytes[64];
};

struct scan_sample_row {
    int64_t scan_id, group_id;
    uint64_t address, size;
    struct short_blob content;
};

/* Rows are stored in this order of their types, so a type that changes rows comes after those. */
/* clang-format off */
#define ROW_TYPES(X) \
    X(meta_text_row) \
    X(meta_number_row) \
    X(process_row) \
    X(thread_row) \
    X(note_row) \
    X(suppression_row) \
    X(module_row) \
    X(stack_row) \
    X(timeline_row) \
    X(timeline_drop_row) \
    X(hook_row) \
    X(name_row) \
    X(location_row) \
    X(frame_row) \
    X(node_row) \
    X(total_row) \
    X(site_row) \
    X(call_row) \
    X(block_row) \
    X(block_range_row) \
    X(block_free_row) \
    X(scan_row) \
    X(scan_memory_row) \
    X(scan_allocator_row) \
    X(scan_doubt_row) \
    X(scan_holder_row) \
    X(scan_group_row) \
    X(scan_sample_row) \
    X(scan_answer_row) \
    X(unmatched_row)
/* clang-format on */

/* The type of a `struct site_row` is ROW_TYPE(site_row). */
#define ROW_TYPE(name) TYPE_OF_##name
#define ROW_TYPE_AND_COMMA(name) ROW_TYPE(name),
enum row_type { ROW_TYPES(ROW_TYPE_AND_COMMA) ROW_TYPE_COUNT };
