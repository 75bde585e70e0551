/* What the three views of a scan share. */
#pragma once

#include "db/scan.h"
#include "tui/views/entries.h"

/* An entries_loader of the scans that the browser's process and moment choose. */
bool scanned_load(struct browser *browser, void *state, struct profile **profile,
                  struct error *error);

/* A line that says which process was scanned, when and how. */
void scanned_add_heading(struct entries *entries, const struct scan *scan);

/* A key for the thing that has this number, which is not 0, in this scan. */
static inline int64_t scanned_key(const struct scan *scan, uint32_t number)
{
    return (int64_t)((uint64_t)(uint32_t)scan->process_id << 32 | number);
}
