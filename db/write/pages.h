/*
 * Builds tables in memory as the pages of an SQLite file, whose format is at
 * https://sqlite.org/fileformat2.html. It is only what staging.h needs: rows are added in the order
 * of their ids, are short, and are few enough for a root with one level of leaves.
 */
#pragma once

#include <stdint.h>

#include "db/write/tables.h"

enum { PAGES_SIZE = 32768, PAGES_MOST = 512 };

struct pages {
    uint8_t *bytes; /* with room for PAGES_MOST; the first has the file's header and its schema */
    uint32_t count;
};

/* Starts zeroed, but for `root`. Pages count from 1. */
struct page_tree {
    uint32_t root, leaf; /* rows go into `leaf`, which the root does not list yet */
    int64_t last_id;
};

/* Returns false if the row is too long, or there is no room for it. */
bool pages_add_row(struct pages *pages, struct page_tree *tree, const struct table *table,
                   const char *row);

/* Makes the tree, and the file's header, fit to be read. */
void pages_finish(struct pages *pages, const struct page_tree *tree);
