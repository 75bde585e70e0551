/* The call tree, and the top sites, which are the top of a bottom-up tree. */
#include "common/containers.h"
#include "db/analysis/search.h"
#include "db/describe/describe.h"
#include "tui/views/tree_label.h"

enum { LEAST_NAME_WIDTH = 30, SHARE_WIDTH = 5, WIDE_SCREEN = 110 };

struct columns {
    int bar, figure; /* widths */
    enum metric metrics[METRICS];
    int count;
};

/* A narrow screen loses the bar first, and then the columns that are not sorted by. */
static struct columns lay_out(const struct browser *browser)
{
    const struct model *model = &browser->model;
    int width = browser->area.width;
    struct columns columns = {
        .bar = width >= WIDE_SCREEN ? 10
               : width >= 76        ? 4
                                    : 0,
        .figure = 6 + (model->profile->estimated + model->profile->is_difference) +
                  (width >= WIDE_SCREEN || model->metric == METRIC_FIRST),
    };
    int others = (width - LEAST_NAME_WIDTH - columns.bar - SHARE_WIDTH) / columns.figure - 1;
    struct error why;
    for (enum metric metric = 0; metric < METRICS; metric++)
        if (metric == model->metric ||
            ((metric != METRIC_FIRST || width >= WIDE_SCREEN) &&
             profile_has_metric(model->profile, metric, &why) && others-- > 0))
            columns.metrics[columns.count++] = metric;
    return columns;
}

static int name_column(const struct columns *columns)
{
    return columns->bar + SHARE_WIDTH + columns->count * columns->figure + 1;
}

static void prepare(struct browser *browser, void *tree)
{
    tree_rows_prepare(tree, browser, browser->area.height - view_heading_height(browser));
}

static void draw_headings(struct browser *browser, const struct columns *columns)
{
    const struct selection *selection = view_selection(browser);
    struct pen pen = draw_row(browser->area, 0, STYLE_HEADING);
    draw_format(&pen, STYLE_HEADING, "%*s", columns->bar + SHARE_WIDTH, "SHARE");
    for (int i = 0; i < columns->count; i++)
        draw_format(&pen,
                    columns->metrics[i] == browser->model.metric ? STYLE_SORTED : STYLE_HEADING,
                    "%*s", columns->figure, metric_table[columns->metrics[i]].heading);
    draw_format(&pen, STYLE_HEADING, "   %s by %s",
                selection->is_flat                 ? "sites"
                : selection->direction == TOP_DOWN ? "top-down"
                                                   : "bottom-up",
                describe_grouping(selection->grouping));
}

static void draw_figures(const struct model *model, struct pen *pen, const struct columns *columns,
                         const struct figures *figures, bool selected)
{
    const struct profile *profile = model->profile;
    double share = profile_share(profile, figures, model->metric);
    bool grew = profile->is_difference && figures_get(figures, model->metric) > 0;
    enum style plain = selected ? STYLE_SELECTED : STYLE_PLAIN;
    draw_bar(pen, grew ? STYLE_WARNING : STYLE_BAR, share, columns->bar);
    draw_format(pen, plain, "%*s", SHARE_WIDTH, describe_share(share).text);
    for (int i = 0; i < columns->count; i++) {
        enum metric metric = columns->metrics[i];
        draw_format(pen, metric == model->metric && !selected ? STYLE_STRONG : plain, "%*s",
                    columns->figure, describe_figure_briefly(profile, figures, metric).text);
    }
    draw_text(pen, plain, " ");
}

/* How many levels of indentation to leave out, so that a deep row has room for its name. */
static int hidden_levels(const struct tree_rows *tree, int room)
{
    int selected = tree->rows[tree->list.selected].level, least = selected;
    for (ptrdiff_t i = tree->list.top;
         i < arrlen(tree->rows) && i < tree->list.top + tree->list.height; i++)
        least = tree->rows[i].level < least ? tree->rows[i].level : least;
    int most_indent = room > 40 ? (room - 24) / 2 : 6;
    return (int)clamp(selected - most_indent, least, selected);
}

static enum glyph glyph_of(const struct tree_row *row)
{
    return !row->last->has_children ? GLYPH_LEAF : row->first->open ? GLYPH_OPEN : GLYPH_CLOSED;
}

static void draw(struct browser *browser, void *state)
{
    const struct tree_rows *tree = state;
    const struct selection *selection = view_selection(browser);
    struct columns columns = lay_out(browser);
    int top = view_heading_height(browser);
    if (top)
        draw_headings(browser, &columns);
    if (!tree->rows) {
        view_draw_empty(browser, top);
        return;
    }
    int hidden = hidden_levels(tree, browser->area.width - name_column(&columns));
    for (int i = 0; i < tree->list.height && tree->list.top + i < arrlen(tree->rows); i++) {
        const struct tree_row *row = &tree->rows[tree->list.top + i];
        bool selected = tree->list.top + i == tree->list.selected;
        enum style style = selected ? STYLE_SELECTED : STYLE_PLAIN;
        struct pen pen = draw_row(browser->area, top + i, style);
        draw_figures(&browser->model, &pen, &columns, &row->first->figures, selected);
        draw_format(&pen, style, "%*s%s ", row->level > hidden ? row->level - hidden : 0, "",
                    draw_glyph(row->level < hidden ? GLYPH_ABOVE : glyph_of(row)));
        tree_label_draw(browser, &pen, row,
                        selected ? selection->node : tree_rows_subject(row, selection->direction),
                        selected);
    }
}

static void select_row(struct browser *browser, struct tree_row *row)
{
    struct selection *selection = view_selection(browser);
    tree_rows_settle(row, browser);
    /* Not selection_move: the row may be a closed chain, and its callers are open already. */
    selection->node = tree_rows_subject(row, selection->direction);
    selection->is_users = true;
}

static struct tree_row *parent_row(const struct tree_rows *tree, struct tree_row *row)
{
    struct tree_row *parent = row;
    while (row->level > 0 && parent > tree->rows && parent->level >= row->level)
        parent--;
    return parent;
}

static bool act(struct browser *browser, void *state, enum action action)
{
    struct tree_rows *tree = state;
    if (!tree->rows)
        return false;
    struct tree_row *row = &tree->rows[tree->list.selected];
    bool is_open = row->first->open && row->last->has_children;
    if (list_act(&tree->list, action, arrlen(tree->rows)))
        select_row(browser, &tree->rows[tree->list.selected]);
    else if (action == ACTION_ENTER)
        view_show(browser, VIEW_DETAILS);
    else if (action == ACTION_LEFT && !is_open)
        select_row(browser, parent_row(tree, row));
    else if (action == ACTION_RIGHT && is_open)
        select_row(browser, row + 1);
    else if (action == ACTION_LEFT || action == ACTION_RIGHT || action == ACTION_TOGGLE)
        tree_rows_open(row, !is_open);
    else
        return false;
    view_selection(browser)->is_users = true;
    return true;
}

/* A heading sorts. A row is selected, and if it was already, opened or closed. */
static bool click(struct browser *browser, void *state, int y, int x)
{
    struct tree_rows *tree = state;
    struct columns columns = lay_out(browser);
    ptrdiff_t index = tree->list.top + y - view_heading_height(browser);
    int left = x - columns.bar - SHARE_WIDTH;
    if (y < view_heading_height(browser)) {
        if (left >= 0 && left / columns.figure < columns.count) {
            browser->model.metric = columns.metrics[left / columns.figure];
            browser->model.metric_is_users = true;
        }
    } else if (index == tree->list.selected) {
        act(browser, state, ACTION_TOGGLE);
    } else if (index < arrlen(tree->rows)) {
        select_row(browser, &tree->rows[index]);
    }
    return true;
}

static bool row_matches(const void *rows, ptrdiff_t index, const char *text)
{
    return search_frame_matches(((const struct tree_row *)rows)[index].first->frame, text);
}

/* In a flat list, only the rows are searched, and not all of their callers. */
static bool search_rows(struct browser *browser, void *state, const char *text, bool forward)
{
    struct tree_rows *tree = state;
    if (!list_search(&tree->list, arrlen(tree->rows), forward, row_matches, tree->rows, text))
        return false;
    select_row(browser, &tree->rows[tree->list.selected]);
    return true;
}

static void free_rows(void *tree)
{
    arrfree(((struct tree_rows *)tree)->rows);
}

#define ROW_OPERATIONS                                                                             \
    .state_size = sizeof(struct tree_rows), .free = free_rows, .prepare = prepare, .draw = draw,   \
    .act = act, .click = click, .frame = view_selected_frame

const struct view tree_view = {
    .title = "Tree",
    .hints = (const struct hint[]){{ACTION_ENTER, "details"},
                                   {ACTION_SORT, "sort"},
                                   {ACTION_INVERT, "invert"},
                                   {ACTION_SEARCH, "search"},
                                   {ACTION_FUNCTION, "filter"},
                                   {ACTION_EDIT, "edit"},
                                   {ACTION_MARK, "mark"},
                                   {ACTION_HEAVIEST, "heaviest"},
                                   {ACTION_WRAPPERS, "wrappers"},
                                   {0}},
    .search = view_search_tree,
    ROW_OPERATIONS,
};

const struct view sites_view = {
    .title = "Sites",
    .hints = (const struct hint[]){{ACTION_ENTER, "details"},
                                   {ACTION_SORT, "sort"},
                                   {ACTION_GROUP, "group"},
                                   {ACTION_SEARCH, "search"},
                                   {ACTION_SKIP, "skip"},
                                   {ACTION_EDIT, "edit"},
                                   {ACTION_RIGHT, "callers"},
                                   {0}},
    .search = search_rows,
    ROW_OPERATIONS,
};
