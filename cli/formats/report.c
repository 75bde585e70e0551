#include "cli/formats/report.h"

#include <stdio.h>

#include "common/containers.h"
#include "db/analysis/outline.h"

/* Whether nothing but start-up frames lies from here to the end of a bottom-up stack. */
static bool only_starts_up(struct calltree *tree, struct call_node *node)
{
    for (; node && outline_is_startup(node->frame); node = outline_only_child(tree, node))
        if (!node->has_children)
            return true;
    return false;
}

/* Adds the rows beneath a node to `pending`, the last one first. */
static void push_children(const struct report *report, struct call_node *node, size_t level,
                          bool fold, struct report_row **pending)
{
    struct calltree_shape shape = calltree_shape(report->tree);
    if (fold && level && shape.direction == BOTTOM_UP &&
        only_starts_up(report->tree, outline_only_child(report->tree, node)))
        return;
    struct call_node **children = outline_children(report->tree, node, fold), **shown = NULL;
    struct report_row rest = {.figures = FIGURES_NONE, .level = level, .last = true};
    FOR_EACH (child, children) {
        if (profile_share(shape.profile, &(*child)->figures, shape.metric) >= report->threshold) {
            arrput(shown, *child);
        } else {
            rest.omitted++;
            figures_add(&rest.figures, &(*child)->figures, 1);
        }
    }
    rest.first = !shown;
    if (rest.omitted)
        arrput(*pending, rest);
    for (ptrdiff_t i = arrlen(shown) - 1; i >= 0; i--)
        arrput(*pending, ((struct report_row){shown[i], 0, shown[i]->figures, level, i == 0,
                                              i == arrlen(shown) - 1 && !rest.omitted}));
    arrfree(children);
    arrfree(shown);
}

void report_walk(const struct report *report, bool fold,
                 void (*visit)(void *context, const struct report_row *row), void *context)
{
    struct report_row *pending = NULL;
    push_children(report, calltree_root(report->tree), 0, fold, &pending);
    while (arrlen(pending) && !ferror(stdout)) {
        struct report_row row = arrpop(pending);
        visit(context, &row);
        if (row.node)
            push_children(report, row.node, row.level + 1, fold, &pending);
    }
    arrfree(pending);
}
