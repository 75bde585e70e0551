/* Finding text in a call tree, also in branches that were never expanded. */
#pragma once

#include "db/analysis/calltree.h"

/* Whether a frame's name, file or module holds `text`, whatever the case. */
bool search_frame_matches(const struct frame *frame, const char *text);

struct search_query {
    const char *text;
    bool forward;
    bool fold; /* pass over start-up frames */
    struct progress progress;
};

/*
 * The next or previous node after `from`, in preorder and around the ends, whose frame matches. It
 * expands only the branches that lead to one. NULL if there is none, or on a cancel.
 */
struct call_node *search_tree(struct calltree *tree, struct call_node *from,
                              const struct search_query *query);
