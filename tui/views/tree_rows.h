/* The open part of a call tree, as rows. Folded, a chain of only children is one row. */
#pragma once

#include "tui/views/view.h"
#include "tui/widgets/list.h"

struct tree_row {
    struct call_node *first; /* whose `open` is the row's */
    struct call_node *last;  /* NULL until tree_rows_settle */
    int level;
};

/* Starts as all zeros. */
struct tree_rows {
    struct tree_row *rows; /* an stb_ds array */
    struct list list;
};

/* Lists the rows afresh, and scrolls the selected one into `height`. Those in sight are settled. */
void tree_rows_prepare(struct tree_rows *tree, struct browser *browser, int height);

/* Follows the row's chain to its end, or as far as there is time for before the next draw. */
void tree_rows_settle(struct tree_row *row, struct browser *browser);

/* The node that a settled row stands for: of those with a name, the nearest to the allocator. */
struct call_node *tree_rows_subject(const struct tree_row *row, enum direction direction);

/* Opens or closes a settled row. */
void tree_rows_open(const struct tree_row *row, bool open);
