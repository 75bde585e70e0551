/* A profile's stacks, merged into a tree that is worked out only as far as it is looked at. */
#pragma once

#include <stddef.h>

#include "db/analysis/grouping.h"

/* The children of a bottom-up root are the flat list of sites. */
enum direction { TOP_DOWN, BOTTOM_UP };

struct call_node {
    struct call_node *parent;  /* NULL for the root */
    const struct frame *frame; /* that of its heaviest stack */
    struct figures figures;    /* of all stacks through it */
    uint32_t depth;            /* 0 for the root */
    bool several_lines;        /* it stands for more lines than that of `frame` */
    bool has_children;
    bool open; /* for a viewer to use; false at first */

    /* Private. */
    enum metric sorted_by;
    uint32_t begin, end;
    uint32_t heaviest[METRICS];
    struct call_node **children;
};

struct calltree;

/* The profile must outlive the tree. Nodes last as long as the tree does. */
struct calltree *calltree_new(const struct profile *profile, enum direction direction,
                              enum grouping grouping, enum metric metric);
void calltree_free(struct calltree *tree);

struct call_node *calltree_root(struct calltree *tree);

/* What the tree was made with, and the metric that it is now sorted by. */
struct calltree_shape {
    const struct profile *profile;
    enum direction direction;
    enum grouping grouping;
    enum metric metric;
};

struct calltree_shape calltree_shape(const struct calltree *tree);

/* Sets the order in which calltree_children gives nodes from now on. */
void calltree_sort(struct calltree *tree, enum metric metric);

/*
 * An stb_ds array that the tree owns. The first call takes time in proportion to the node's sites.
 */
struct call_node **calltree_children(struct calltree *tree, struct call_node *node);

/* Whether that first call is over, or not needed. */
bool calltree_is_expanded(const struct call_node *node);

/* The figures of the stacks that end at this node. */
struct figures calltree_self(struct calltree *tree, struct call_node *node);

/* Sorts an stb_ds array of nodes in the tree's order. */
void calltree_order(struct calltree *tree, struct call_node **nodes);

/* The sites whose stacks pass through a node, in no order. */
size_t calltree_site_count(const struct call_node *node);
const struct site *calltree_site(const struct calltree *tree, const struct call_node *node,
                                 size_t index);

/* The first of them by the tree's order, or NULL if the tree is empty. */
const struct site *calltree_heaviest_site(const struct calltree *tree,
                                          const struct call_node *node);
