#include "tui/selection.h"

#include "db/analysis/outline.h"

static void set_open(struct call_node *node, bool open)
{
    for (; node; node = node->parent)
        node->open = open;
}

static void select_heaviest(struct selection *selection, struct progress progress)
{
    struct call_node *root = calltree_root(selection->tree);
    set_open(selection->node, false);
    if (selection->direction == TOP_DOWN)
        selection->node = outline_heaviest_path(selection->tree, root, progress);
    else
        selection->node = root->has_children ? calltree_children(selection->tree, root)[0] : root;
    bool shows_callers = selection->direction == BOTTOM_UP && !selection->is_flat;
    set_open(shows_callers ? selection->node : selection->node->parent, true);
}

void selection_prepare(struct selection *selection, const struct profile *profile,
                       enum metric metric, struct progress progress)
{
    bool is_stale = !selection->tree || calltree_shape(selection->tree).metric != metric;
    if (!selection->tree)
        selection->tree = calltree_new(profile, selection->direction, selection->grouping, metric);
    calltree_sort(selection->tree, metric);
    if (is_stale && !selection->is_users)
        select_heaviest(selection, progress);
}

void selection_move(struct selection *selection, struct call_node *node)
{
    selection->node = node;
    selection->is_users = true;
    set_open(node->parent, true);
}

void selection_carry(struct selection *selection, const struct profile *profile)
{
    if (!selection->is_users || !selection->node->parent) {
        selection_drop(selection);
        return;
    }
    struct calltree *old = selection->tree;
    selection->tree = calltree_new(profile, selection->direction, selection->grouping,
                                   calltree_shape(old).metric);
    outline_copy_open(selection->tree, old);
    selection_move(selection, outline_counterpart(selection->tree, selection->node));
    calltree_free(old);
}

void selection_drop(struct selection *selection)
{
    calltree_free(selection->tree);
    selection->tree = NULL;
    selection->node = NULL;
    selection->is_users = false;
}

const struct frame *selection_frame(const struct selection *selection)
{
    return selection->node && selection->node->parent ? selection->node->frame : NULL;
}
