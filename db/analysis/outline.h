/* Ways through a call tree that put what matters first. Nothing recurses: stacks may be deep. */
#pragma once

#include "db/analysis/calltree.h"

/* Whether this is one of the frames that start a process or a thread, such as those above main. */
bool outline_is_startup(const struct frame *frame);

/*
 * A node's children, in an stb_ds array that the caller frees. With `fold`, those of a top-down
 * root are the first nodes beneath the start-up frames.
 */
struct call_node **outline_children(struct calltree *tree, struct call_node *node, bool fold);

/* The child that all of the node's stacks go on to, or NULL. */
struct call_node *outline_only_child(struct calltree *tree, struct call_node *node);

/* Follows the heaviest child down from `node` to a function that allocates, and returns that, or
 * where it was cancelled. */
struct call_node *outline_heaviest_path(struct calltree *tree, struct call_node *node,
                                        struct progress progress);

/*
 * The node with the same names as `old`, of another tree; or else its nearest caller that has one.
 */
struct call_node *outline_counterpart(struct calltree *tree, const struct call_node *old);

/* Opens the nodes of `tree` whose counterparts in `old` are open. */
void outline_copy_open(struct calltree *tree, struct calltree *old);
