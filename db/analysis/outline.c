#include "db/analysis/outline.h"

#include "common/containers.h"
#include "common/pattern.h"
#include "db/read/names.h"

bool outline_is_startup(const struct frame *frame)
{
    if (frame->function)
        return !frame->python && !frame->stable_name &&
               (names_is_startup(frame->short_name) ||
                (frame->file && names_is_startup_source(frame->file)));
    return frame->module && (pattern_match("libc.so*", names_base(frame->module)) ||
                             names_is_wrapper_module(frame->module));
}

static bool has_own_stacks(struct calltree *tree, struct call_node *node)
{
    size_t passed_on = 0;
    struct call_node **children = calltree_children(tree, node);
    FOR_EACH (child, children)
        passed_on += calltree_site_count(*child);
    return passed_on < calltree_site_count(node);
}

struct call_node **outline_children(struct calltree *tree, struct call_node *node, bool fold)
{
    fold = fold && !node->parent && calltree_shape(tree).direction == TOP_DOWN;
    struct call_node **found = NULL, **pending = NULL;
    arrput(pending, node);
    while (arrlen(pending)) {
        struct call_node **children = calltree_children(tree, arrpop(pending));
        FOR_EACH (child, children) {
            if (fold && outline_is_startup((*child)->frame) && !has_own_stacks(tree, *child))
                arrput(pending, *child);
            else
                arrput(found, *child);
        }
    }
    arrfree(pending);
    if (fold)
        calltree_order(tree, found);
    return found;
}

struct call_node *outline_only_child(struct calltree *tree, struct call_node *node)
{
    struct call_node **children = calltree_children(tree, node);
    return arrlen(children) == 1 && !has_own_stacks(tree, node) ? children[0] : NULL;
}

static bool leads_on(struct calltree *tree, struct call_node *node, const struct call_node *child)
{
    struct calltree_shape shape = calltree_shape(tree);
    if (shape.metric == METRIC_FIRST)
        return child->figures.first_ns == node->figures.first_ns;
    struct figures self = calltree_self(tree, node);
    return figures_weight(&self, shape.metric) <= figures_weight(&child->figures, shape.metric);
}

struct call_node *outline_heaviest_path(struct calltree *tree, struct call_node *node,
                                        struct progress progress)
{
    for (bool first = true; node->has_children && progress_goes_on(progress); first = false) {
        struct call_node **children = outline_children(tree, node, true), *child = children[0];
        arrfree(children);
        if (!first && !leads_on(tree, node, child))
            break;
        node = child;
    }
    return node;
}

static struct call_node *child_like(struct calltree *tree, struct call_node *node,
                                    const struct call_node *old)
{
    struct call_node **children = calltree_children(tree, node);
    FOR_EACH (child, children)
        if (grouping_same((*child)->frame, old->frame, calltree_shape(tree).grouping))
            return *child;
    return NULL;
}

struct call_node *outline_counterpart(struct calltree *tree, const struct call_node *old)
{
    const struct call_node **path = NULL;
    for (; old->parent; old = old->parent)
        arrput(path, old);
    struct call_node *node = calltree_root(tree);
    for (struct call_node *child; arrlen(path) && (child = child_like(tree, node, arrpop(path)));)
        node = child;
    arrfree(path);
    return node;
}

void outline_copy_open(struct calltree *tree, struct calltree *old)
{
    struct pair {
        struct call_node *old, *fresh;
    } *pending = NULL;
    arrput(pending, ((struct pair){calltree_root(old), calltree_root(tree)}));
    while (arrlen(pending)) {
        struct pair pair = arrpop(pending);
        pair.fresh->open = true;
        struct call_node **children = calltree_children(old, pair.old);
        FOR_EACH (child, children) {
            struct call_node *fresh = (*child)->open ? child_like(tree, pair.fresh, *child) : NULL;
            if (fresh)
                arrput(pending, ((struct pair){*child, fresh}));
        }
    }
    arrfree(pending);
}
