/* A call tree, and the node in it that the user is looking at. */
#pragma once

#include "db/analysis/calltree.h"

struct selection {
    enum direction direction;
    enum grouping grouping;
    bool is_flat;           /* it opens with nothing expanded */
    struct calltree *tree;  /* NULL until it is needed */
    struct call_node *node; /* never NULL in a tree; the root if that is empty */
    bool is_users;          /* until the user has chosen a node, the heaviest is chosen afresh */
};

/* Makes the tree if there is none, and selects the heaviest node unless the user chose one. */
void selection_prepare(struct selection *selection, const struct profile *profile,
                       enum metric metric, struct progress progress);

/* Selects a node on the user's behalf, and opens its callers. */
void selection_move(struct selection *selection, struct call_node *node);

/* Goes over to a newer profile, with the same nodes open and selected. Call it while both exist. */
void selection_carry(struct selection *selection, const struct profile *profile);

/* Frees the tree, and forgets the user's choice. */
void selection_drop(struct selection *selection);

/* The selected node's frame, or NULL for the root. */
const struct frame *selection_frame(const struct selection *selection);
