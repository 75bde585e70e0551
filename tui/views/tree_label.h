/* The names on a row of a call tree, cut down to the room that there is. */
#pragma once

#include "tui/views/tree_rows.h"

/* Of a chain it shows `subject`, then the ends, then the nodes nearest to `subject`. */
void tree_label_draw(struct browser *browser, struct pen *pen, const struct tree_row *row,
                     const struct call_node *subject, bool selected);
