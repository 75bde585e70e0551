/*
 * Where copies of a process's pages are kept: in our memory, or in a file that has no name.
 *
 * A window mirrors a range of the process's addresses, with room on both sides, so that a page
 * keeps its place while the mapping around it grows, splits or merges. Only pages that are copied
 * take memory.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"

struct window {
    uint64_t start, end;
    uint8_t *bytes;
    off_t offset; /* in the file */
    /* A bit for each page. */
    uint64_t *filled;  /* something has been copied to it */
    uint64_t *current; /* and the page has not been seen to change since */
};

/* Starts as {.file = -1}, or with a descriptor that it then owns. */
struct mirror {
    int file;
    off_t file_size;
    struct window *windows; /* an stb_ds array; they do not overlap */
};

/* Makes sure that one window covers the range. Copies that are in its way are forgotten. */
bool mirror_cover(struct mirror *mirror, uint64_t start, uint64_t end, struct error *error);

/* The window that covers this address. Valid until the next mirror_cover. */
struct window *mirror_window(const struct mirror *mirror, uint64_t address);

static inline uint8_t *mirror_place(const struct window *window, uint64_t address)
{
    return window->bytes + (address - window->start);
}

/* Gets a range ready to be written. Fails if the disk is full. */
bool mirror_prepare(const struct mirror *mirror, const struct window *window, uint64_t start,
                    uint64_t end, struct error *error);

void mirror_mark_copied(struct window *window, uint64_t start, uint64_t end);
void mirror_mark_changed(struct window *window, uint64_t start, uint64_t end);

/* Finds the next pages from `*end` up to `limit` that are not current. */
bool mirror_next_stale(const struct window *window, uint64_t limit, uint64_t *start, uint64_t *end);

/* Makes the range read as zeros. */
void mirror_clear(struct window *window, uint64_t start, uint64_t end);

void mirror_destroy(struct mirror *mirror);
