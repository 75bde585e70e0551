/* The tree of the holders that changed between two scans. */
#pragma once

#include <stddef.h>

#include "db/analysis/diff.h"

struct holder_change {
    struct diff_pair pair; /* with its subtree; `link` is the holder's, in the diff's `change` */
    uint64_t weight;       /* the changes within its subtree, with no sign to cancel them */
    uint32_t parent;       /* an index plus 1, or 0 for a root */
    uint32_t depth;
    bool continues; /* it has nearly all of its parent's weight */
};

/*
 * `diff` is one of holders. Returns an stb_ds array in the order of an outline: each holder is
 * followed by its subtree, and siblings go by falling weight.
 */
struct holder_change *holder_changes_list(const struct diff *diff, enum metric metric);

/* The weight of the last of the `most` heaviest, not counting those that continue; at least 1. */
uint64_t holder_changes_least_weight(const struct holder_change *changes, size_t most);
