#include "tui/views/tree_rows.h"

#include "common/containers.h"
#include "db/analysis/outline.h"

/* A node with fewer stacks is expanded in no time. */
enum { MANY_STACKS = 2000 };

static const double most_hidden = 0.5;

void tree_rows_settle(struct tree_row *row, struct browser *browser)
{
    if (row->last)
        return;
    const struct selection *selection = view_selection(browser);
    row->last = row->first;
    if (browser->unfolded || (selection->direction == BOTTOM_UP && row->level == 0))
        return;
    for (struct call_node *next = row->first; next;
         next = outline_only_child(selection->tree, next)) {
        row->last = next;
        if (!calltree_is_expanded(next) && calltree_site_count(next) >= MANY_STACKS &&
            busy_put_off(&browser->busy))
            break;
    }
}

struct call_node *tree_rows_subject(const struct tree_row *row, enum direction direction)
{
    struct call_node *named = NULL;
    for (struct call_node *node = row->last; node != row->first->parent; node = node->parent)
        if (node->frame->function && !outline_is_startup(node->frame) &&
            (!named || direction == BOTTOM_UP))
            named = node;
    return named ? named : direction == TOP_DOWN ? row->last : row->first;
}

void tree_rows_open(const struct tree_row *row, bool open)
{
    /* Above a top row there may be start-up frames, which have no row to open them by. */
    const struct call_node *end = open && row->level == 0 ? NULL : row->first->parent;
    for (struct call_node *node = row->last; node != end; node = node->parent)
        node->open = open;
}

static void push_children(struct browser *browser, struct call_node *node, int level,
                          struct tree_row **pending)
{
    struct call_node **children =
        outline_children(view_selection(browser)->tree, node, !browser->unfolded);
    for (ptrdiff_t i = arrlen(children) - 1; i >= 0; i--)
        arrput(*pending, ((struct tree_row){.first = children[i], .level = level}));
    arrfree(children);
}

/* Also finds the last row on the way to the selected node. */
static void list_rows(struct tree_rows *tree, struct browser *browser)
{
    const struct selection *selection = view_selection(browser);
    uint32_t depth = selection->node->depth;
    AUTO_FREE struct call_node **way = xcalloc(depth + 1, sizeof *way);
    for (struct call_node *node = selection->node; node; node = node->parent)
        way[node->depth] = node;

    struct tree_row *pending = NULL;
    arrfree(tree->rows);
    tree->list.selected = 0;
    push_children(browser, calltree_root(selection->tree), 0, &pending);
    while (arrlen(pending)) {
        struct tree_row row = arrpop(pending);
        if (row.first->depth <= depth && way[row.first->depth] == row.first)
            tree->list.selected = arrlen(tree->rows);
        if (row.first->open) {
            tree_rows_settle(&row, browser);
            tree_rows_open(&row, true);
            push_children(browser, row.last, row.level + 1, &pending);
        }
        arrput(tree->rows, row);
    }
    arrfree(pending);
}

/*
 * The heaviest closed row, if closed rows hide most of the whole; or NULL.
 */
static struct tree_row *next_to_open(struct tree_rows *tree, struct browser *browser)
{
    const struct model *model = &browser->model;
    struct tree_row *heaviest = NULL;
    double hidden = 0;
    FOR_EACH (row, tree->rows) {
        tree_rows_settle(row, browser);
        if (row->first->open || !row->last->has_children)
            continue;
        hidden += profile_share(model->profile, &row->first->figures, model->metric);
        if (!heaviest ||
            figures_compare(&row->first->figures, &heaviest->first->figures, model->metric) < 0)
            heaviest = row;
    }
    return hidden > most_hidden ? heaviest : NULL;
}

/* Where the heaviest path explains little, the first screen gives its spare rows to other paths. */
static void fill_screen(struct tree_rows *tree, struct browser *browser, int height)
{
    struct selection *selection = view_selection(browser);
    if (selection->is_users || selection->direction != TOP_DOWN)
        return;
    for (struct tree_row *row; arrlen(tree->rows) < height && (row = next_to_open(tree, browser)) &&
                               !busy_put_off(&browser->busy);) {
        tree_rows_open(row, true);
        list_rows(tree, browser);
    }
}

static bool holds(const struct tree_row *row, const struct call_node *wanted)
{
    for (const struct call_node *node = row->last; node != row->first->parent; node = node->parent)
        if (node == wanted)
            return true;
    return false;
}

void tree_rows_prepare(struct tree_rows *tree, struct browser *browser, int height)
{
    struct list *list = &tree->list;
    list_rows(tree, browser);
    fill_screen(tree, browser, height);
    list_fit(list, arrlen(tree->rows), height);
    for (ptrdiff_t i = list->top; i < arrlen(tree->rows) && i < list->top + list->height; i++)
        tree_rows_settle(&tree->rows[i], browser);
    struct selection *selection = view_selection(browser);
    if (tree->rows &&
        (!selection->is_users || !holds(&tree->rows[list->selected], selection->node)))
        selection->node = tree_rows_subject(&tree->rows[list->selected], selection->direction);
}
